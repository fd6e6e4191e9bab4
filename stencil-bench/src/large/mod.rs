//! Large calculations: long formulas over many grids of `f64`, evaluated once in each call.
//!
//! ```
//! use stencil_bench::large::{Calculation, Hypterm};
//!
//! let mut flow = Hypterm::start(&stencil_runtime::Device::open("cpu")?, [9, 9, 10])?;
//! flow.evaluate()?;
//! assert_eq!(flow.results()?.iter().filter(|&&change| change != 0.0).count(), 2 * 5);
//! # anyhow::Ok(())
//! ```

mod expcns;
mod measure;
pub(crate) mod programs;
mod relativity;
mod sw4;

use stencil_runtime::{Device, Kernels, Result};

pub use self::expcns::Hypterm;
pub(crate) use self::measure::case;
pub use self::measure::{Baselines, Ceilings};
pub use self::relativity::Bssn;
pub use self::sw4::Rhs4;
use crate::cases::Case;

/// The grids of a large calculation.
pub trait Calculation: Sized + 'static {
    /// Its name in the benchmark.
    const NAME: &str;
    /// The cells along each axis that take its grids far past any cache.
    const SIDE: usize;
    /// The width of the border that it leaves alone.
    const BORDER: usize;
    /// The least bytes read and written for one cell.
    const BYTES: usize;

    /// The same irregular, physically possible state every time, and on every device.
    fn start(device: &Device, shape: [usize; 3]) -> Result<Self>;

    /// Calls the program, which is one segment.
    fn evaluate(&mut self) -> Result<()>;

    /// Every component of every cell that the program writes, border included.
    fn results(&self) -> Result<Vec<f64>>;

    /// How many of the [`Calculation::results`] differ from those of `other`, on the same device; a NaN always does.
    fn differences(&self, other: &Self) -> Result<i64>;

    /// The code that was generated for the program.
    fn kernels() -> Kernels;

    /// How many cells an evaluation updates.
    fn updates(shape: [usize; 3]) -> usize {
        shape.iter().map(|length| length.saturating_sub(2 * Self::BORDER)).product()
    }
}

pub(crate) fn cases() -> Vec<Case> {
    vec![case::<Hypterm>(), case::<Rhs4>(), case::<Bssn>()]
}

/// Defines `differences`, for grids whose cells have `$count` components.
macro_rules! define_differences {
    ($count:literal) => {
        stencil! {
            fn differences(a: &Grid<[f64; $count], 3>, b: &Grid<[f64; $count], 3>) -> Result<i64> {
                let mut total: i64 = 0;
                forall (i, j, k) in a {
                    let mut here = 0;
                    for n in 0..$count {
                        here += (a[n] != b[n]) as i64;
                    }
                    total += here;
                }
                Ok(total)
            }
        }
    };
}

use define_differences;
