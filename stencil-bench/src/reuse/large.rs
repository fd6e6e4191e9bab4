//! The large calculations under `#[reuse(off)]`.

use stencil_runtime::{Device, Grid, Kernels, Result, stencil};

use crate::large::{Calculation, Hypterm, Rhs4, programs};

programs::define_hypterm!(#[reuse(off)] #[kernels(HYPTERM)]);
programs::define_rhs4!(#[reuse(off)] #[kernels(RHS4)]);

/// The grids of `C`, for its program with reuse off.
pub(super) struct Off<C>(C);

macro_rules! without_reuse {
    ($calculation:ident, $kernels:ident, |$grids:ident| $call:expr) => {
        impl Calculation for Off<$calculation> {
            const NAME: &str = $calculation::NAME;
            const SIDE: usize = $calculation::SIDE;
            const BORDER: usize = $calculation::BORDER;
            const BYTES: usize = $calculation::BYTES;

            fn start(device: &Device, shape: [usize; 3]) -> Result<Self> {
                $calculation::start(device, shape).map(Off)
            }

            fn evaluate(&mut self) -> Result<()> {
                let Off($grids) = self;
                $call
            }

            fn results(&self) -> Result<Vec<f64>> {
                self.0.results()
            }

            fn differences(&self, other: &Self) -> Result<i64> {
                self.0.differences(&other.0)
            }

            fn kernels() -> Kernels {
                $kernels
            }
        }
    };
}

without_reuse!(Hypterm, HYPTERM, |gas| {
    hypterm(&mut gas.change, &gas.momentum, &gas.velocity, &gas.energy, &gas.pressure, Hypterm::PER_H)
});
without_reuse!(Rhs4, RHS4, |rock| {
    rhs4(&mut rock.force, &rock.displacement, &rock.mu, &rock.lambda, rock.stretch.each_ref(), Rhs4::H)
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reuse_changes_their_results_only_by_rounding() -> Result<()> {
        fn results<C: Calculation>() -> Result<Vec<f64>> {
            let mut calculation = C::start(&Device::open("cpu")?, [10, 11, 13])?;
            calculation.evaluate().and_then(|()| calculation.results())
        }
        for [on, off] in
            [[results::<Hypterm>()?, results::<Off<Hypterm>>()?], [results::<Rhs4>()?, results::<Off<Rhs4>>()?]]
        {
            let largest = on.iter().fold(0.0, |largest, x| x.abs().max(largest));
            assert!(largest > 0.0 && on.iter().zip(off).all(|(on, off)| (on - off).abs() <= 1e-14 * largest));
        }
        Ok(())
    }
}
