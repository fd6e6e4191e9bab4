//! The suites, and the cases of `steps` and `single`.

use stencil_runtime::Grid;

use crate::field::{Field, Real};
use crate::measure::{Bench, Measurement};
use crate::problem::{Problem, Wave};
use crate::programs::*;
use crate::weights::Pattern;

/// A set of cases that are timed in one way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Suite {
    /// Many time steps in each call, which the compiler may fuse.
    Steps,
    /// One time step in each call.
    Single,
    /// Boundary rules, edges, sources and awkward sizes, against `steps`; and small simulations, against the baseline.
    Real,
    /// Whole applications, against the rate at which their least bytes could be copied.
    Apps,
    /// Long formulas over many grids, against the ceilings that memory and arithmetic set.
    Large,
    /// Programs with much to share, against the same source under `#[reuse(off)]`.
    Reuse,
    /// Updates whose points depend on earlier ones, against kernels with no tiles or against a copy.
    Sweeps,
    /// Kernels that are bound by `exp`, `ln` or `sin`, against the same with the device's own function.
    Math,
    /// The cases on which other compilers for the CPU are timed, at their sizes.
    Cpu,
}

/// One stencil in one suite.
pub struct Case {
    pub(crate) name: &'static str,
    pub(crate) measure: Box<Measure>,
}

type Measure = dyn Fn(&mut Bench) -> anyhow::Result<Measurement>;

impl Case {
    /// Such as `star2d-r1-f64`: the pattern, rank, radius and type.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

/// The cases of a suite whose programs take one grid and a table of weights.
macro_rules! averaging {
    ($suite:expr; $($name:literal: $pattern:ident, $radius:literal, $program:ident;)*) => {
        vec![$($suite.case($name, Problem::new(Pattern::$pattern, $radius, |state, weights, steps| {
            $program(&mut state.u, weights.table(), steps)
        }))),*]
    };
}

pub(crate) use averaging;

impl Suite {
    /// Its cases, in the order of the table of results.
    pub fn cases(self) -> Vec<Case> {
        let averaging = averaging! { self;
            "star2d-r1-f64": Star, 1, star2d_r1_f64;
            "star2d-r2-f64": Star, 2, star2d_r2_f64;
            "box2d-r1-f64": Box, 1, box2d_r1_f64;
            "box2d-r1-sym-f64": SymmetricBox, 1, box2d_r1_sym_f64;
            "box2d-r2-f64": Box, 2, box2d_r2_f64;
            "box2d-r2-sym-f64": SymmetricBox, 2, box2d_r2_sym_f64;
            "star3d-r1-f64": Star, 1, star3d_r1_f64;
            "star3d-r2-f64": Star, 2, star3d_r2_f64;
            "box3d-r1-f64": Box, 1, box3d_r1_f64;
            "box3d-r1-sym-f64": SymmetricBox, 1, box3d_r1_sym_f64;
            "star2d-r1-f32": Star, 1, star2d_r1_f32;
            "star3d-r1-f32": Star, 1, star3d_r1_f32;
        };
        match self {
            Suite::Steps => averaging,
            Suite::Single => {
                let is_small_star = |case: &Case| case.name.starts_with("star") && case.name.contains("-r1-");
                let stars = averaging.into_iter().filter(is_small_star);
                [self.case("wave3d-r4-f32", wave())].into_iter().chain(stars).collect()
            }
            Suite::Apps => crate::apps::cases(),
            Suite::Cpu => crate::cpu::cases(),
            Suite::Large => crate::large::cases(),
            Suite::Math => crate::math::cases(),
            Suite::Real => crate::real::cases(),
            Suite::Reuse => crate::reuse::cases(),
            Suite::Sweeps => crate::sweeps::cases(),
        }
    }

    pub(crate) fn case<T: Real, const RANK: usize>(self, name: &'static str, problem: Problem<T, RANK>) -> Case
    where
        Grid<T, RANK>: Field,
    {
        Case { name, measure: Box::new(move |bench| bench.measure_problem(name, self, &problem)) }
    }
}

pub(crate) fn wave() -> Problem<f32, 3> {
    Problem::new(Pattern::Laplacian, 4, |state, weights, steps| {
        let Wave { previous, m } = state.wave.as_mut().expect("a problem with the Laplacian starts as a wave");
        wave3d_r4_f32(&mut state.u, previous, m, weights.table(), steps)
    })
}
