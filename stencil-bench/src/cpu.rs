//! The suite `cpu`, whose cases, sizes and steps are those on which other stencil compilers are timed.

use stencil_runtime::{Grid, Result, stencil};

use crate::cases::{Case, Suite, averaging};
use crate::problem::{Problem, Wave};
use crate::programs::{box2d_r2_sym_f64, box3d_r1_sym_f64, star2d_r1_f64, star3d_r1_f64};
use crate::weights::Pattern;

/// The time steps of a call.
pub(crate) const STEPS: usize = 24;

/// The cells along each axis of a grid of this rank.
pub(crate) fn side(rank: usize) -> usize {
    if rank == 2 { 8192 } else { 384 }
}

stencil! {
    /// The wave equation to eighth order, with the squared Courant number `m`.
    fn wave(u: &mut Grid<f32, 3>, previous: &mut Grid<f32, 3>, m: &Grid<f32, 3>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j, k) in u.interior(4) { previous = 2.0 * u - previous + m * laplace::<8>(u); }
            swap(u, previous);
        }
        Ok(())
    }
}

pub(crate) fn cases() -> Vec<Case> {
    let waves = Problem::new(Pattern::Laplacian, 4, |state, _, steps| {
        let Wave { previous, m } = state.wave.as_mut().expect("a problem with the Laplacian starts as a wave");
        wave(&mut state.u, previous, m, steps)
    });
    let mut cases = averaging! { Suite::Cpu;
        "star2d-r1": Star, 1, star2d_r1_f64;
        "box2d-r2": SymmetricBox, 2, box2d_r2_sym_f64;
        "star3d-r1": Star, 1, star3d_r1_f64;
        "box3d-r1": SymmetricBox, 1, box3d_r1_sym_f64;
    };
    cases.push(Suite::Cpu.case("wave3d-r4", waves));
    cases
}
