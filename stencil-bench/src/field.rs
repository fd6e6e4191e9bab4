//! Whole-grid chores for each type and rank. They run on the device, since a grid may have gigabytes.

use stencil_runtime::{Device, Element, Grid, Result, stencil};

/// `f32` or `f64`.
pub(crate) trait Real: Element + Copy + Into<f64> + 'static {
    const EPSILON: f64;

    fn nearest(value: f64) -> Self;
}

/// A grid of rank 2 or 3.
pub(crate) trait Field {
    /// Makes every cell pseudo-random, from 0 to `scale`, alike on every device.
    fn fill(&mut self, seed: i64, scale: f64) -> Result<()>;

    fn copy_from(&mut self, source: &Self) -> Result<()>;

    /// How many cells differ from those of `other`; a NaN always does.
    fn differences(&self, other: &Self) -> Result<i64>;
}

/// A new grid, after [`Field::fill`].
pub(crate) fn noise<T: Real, const RANK: usize>(
    device: &Device,
    shape: [usize; RANK],
    seed: i64,
    scale: f64,
) -> Result<Grid<T, RANK>>
where
    Grid<T, RANK>: Field,
{
    let mut grid = Grid::zeros(device, shape)?;
    grid.fill(seed, scale).map(|()| grid)
}

macro_rules! field {
    ($real:ident, $rank:tt, $lower_rank:tt, $($rest:ident),+) => {
        const _: () = {
            stencil! {
                #[point]
                fn scramble(bits: i64) -> i64 {
                    let product = bits * 0x5851_f42d_4c95_7f2d;
                    product ^ (product >> 29)
                }

                fn fill(u: &mut Grid<$real, $rank>, seed: i64, scale: f64) -> Result<()> {
                    forall (i, $($rest),+) in u {
                        let mut bits = scramble(seed) + i;
                        $(bits = scramble(bits) + $rest;)+
                        let fraction = (scramble(scramble(bits)) & 0x1f_ffff_ffff_ffff) as f64 / 9007199254740992.0;
                        u = (scale * fraction) as $real;
                    }
                    Ok(())
                }

                fn copy(a: &Grid<$real, $rank>, b: &mut Grid<$real, $rank>) -> Result<()> {
                    forall (i, $($rest),+) in b {
                        b = a;
                    }
                    Ok(())
                }

                fn count_along_axis_0(
                    a: &Grid<$real, $rank>,
                    b: &Grid<$real, $rank>,
                    counts: &mut Grid<i32, $lower_rank>,
                ) -> Result<()> {
                    let length: usize = a.shape()[0];
                    for i in 0..length {
                        forall ($($rest),+) in counts {
                            counts += (a[i, $($rest),+] != b[i, $($rest),+]) as i32;
                        }
                    }
                    Ok(())
                }
            }

            impl Field for Grid<$real, $rank> {
                fn fill(&mut self, seed: i64, scale: f64) -> Result<()> {
                    fill(self, seed, scale)
                }

                fn copy_from(&mut self, source: &Self) -> Result<()> {
                    copy(source, self)
                }

                fn differences(&self, other: &Self) -> Result<i64> {
                    let [_, rest @ ..] = self.shape();
                    let mut counts = Grid::zeros(self.device(), rest)?;
                    count_along_axis_0(self, other, &mut counts)?;
                    Ok(counts.to_vec()?.into_iter().map(i64::from).sum())
                }
            }
        };
    };
}

macro_rules! real {
    ($real:ident) => {
        impl Real for $real {
            const EPSILON: f64 = $real::EPSILON as f64;

            fn nearest(value: f64) -> Self {
                value as $real
            }
        }

        field!($real, 2, 1, j);
        field!($real, 3, 2, j, k);
    };
}

real!(f32);
real!(f64);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_is_spread_evenly_and_follows_its_seed() -> Result<()> {
        let mut a: Grid<f64, 3> = Grid::zeros(&Device::open("cpu")?, [10, 20, 50])?;
        let mut b = a.try_clone()?;
        a.fill(1, 10.0)?;
        let mut bins = [0; 10];
        for value in a.to_vec()? {
            bins[value as usize] += 1;
        }
        assert!(bins.iter().all(|count| (880..1120).contains(count)), "{bins:?}");

        b.fill(2, 10.0)?;
        assert_eq!(a.differences(&b)?, 10_000);
        b.copy_from(&a)?;
        assert_eq!(a.differences(&b)?, 0);
        Ok(())
    }
}
