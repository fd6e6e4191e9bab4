//! The suite `reuse`: each program against the same source under `#[reuse(off)]`.

pub mod filters;
mod large;
mod twice;
pub mod weno;

use crate::apps;
use crate::cases::{Case, Suite};
use crate::large::{Hypterm, Rhs4, case as calculation};
use crate::measure::{Bench, Measurement};
use crate::problem::Problem;
use crate::weights::Pattern;
use large::Off;
use weno::Weno;

/// How a program compares with itself under `#[reuse(off)]`.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Gain {
    /// Its speed as a multiple of the other's.
    pub gain: f64,
    /// The other's rate of updates.
    pub off_gcells: f64,
    /// How the other was run.
    pub off_plan: String,
}

pub(crate) fn cases() -> Vec<Case> {
    macro_rules! filter {
        ($name:literal, $pattern:ident, $radius:literal, $program:ident $(, $table:ident)?) => {
            compared(filter!(@one on, $name, $pattern, $radius, $program $(, $table)?),
                     filter!(@one off, $name, $pattern, $radius, $program $(, $table)?))
        };
        (@one $side:ident, $name:literal, $pattern:ident, $radius:literal, $program:ident $(, $table:ident)?) => {
            Suite::Reuse.case($name, Problem::new(Pattern::$pattern, $radius, |state, _weights, steps| {
                filters::$side::$program(&mut state.u, $(_weights.$table(),)? steps)
            }))
        };
    }
    vec![
        filter!("box2d-r2-sym-f64", SymmetricBox, 2, box2d_r2_sym_f64, table),
        filter!("box3d-r1-sym-f64", SymmetricBox, 1, box3d_r1_sym_f64, table),
        filter!("f2d81pt", IsotropicBox, 4, f2d81pt, table),
        filter!("f3d125pt", IsotropicBox, 2, f3d125pt, table),
        filter!("contrast", Disc, 8, contrast, by_square),
        filter!("erosion", Least, 9, erosion),
        compared(apps::case::<Weno<true>>("weno5"), apps::case::<Weno<false>>("weno5")),
        compared(calculation::<Hypterm>(), calculation::<Off<Hypterm>>()),
        compared(calculation::<Rhs4>(), calculation::<Off<Rhs4>>()),
    ]
}

/// Checks and times both, each under its own default plan.
fn compared(on: Case, off: Case) -> Case {
    let name = on.name();
    let measure = move |bench: &mut Bench| {
        let (on, off) = ((on.measure)(bench)?, (off.measure)(bench)?);
        let gain = Gain { gain: on.gcells / off.gcells, off_gcells: off.gcells, off_plan: off.plan };
        Ok(Measurement { gain: Some(gain), fraction: None, ceilings: None, ..on })
    };
    Case { name, measure: Box::new(measure) }
}
