//! The boundary modes of SciPy 1.17.

use stencil_runtime::{Device, Grid, Result, stencil};

use super::case::{Case, Tolerance::Absolute};

/// A case of `scipy.ndimage.correlate`: its mode, and the rule that means the same.
macro_rules! correlation {
    ($name:ident, $mode:literal, $($rule:tt)+) => {
        pub fn $name(device: &Device) -> Result<()> {
            stencil! {
                fn correlate(
                    #[boundary($($rule)+)] x: &Grid<f64, 2>,
                    w: [[f64; 5]; 5],
                    y: &mut Grid<f64, 2>,
                ) -> Result<()> {
                    forall (i, j) in y {
                        let mut sum = 0.0;
                        for di in -2..=2 {
                            for dj in -2..=2 {
                                sum += w[di + 2][dj + 2] * x[i + di, j + dj];
                            }
                        }
                        y = sum;
                    }
                    Ok(())
                }
            }
            let case = Case::open(concat!("scipy-correlate-", $mode), device);
            let (x, (_, weights)) = (case.input("X")?, case.read::<f64, 2>("in_W"));
            let mut y = Grid::zeros(device, x.shape())?;
            correlate(&x, weights.as_chunks().0.try_into().unwrap(), &mut y)?;
            case.compare("Y", &y, Absolute(1e-13))
        }
    };
}

correlation!(scipy_correlate_constant, "constant", constant(0.75));
correlation!(scipy_correlate_mirror, "mirror", mirror);
correlation!(scipy_correlate_nearest, "nearest", clamp);
correlation!(scipy_correlate_reflect, "reflect", reflect);
correlation!(scipy_correlate_wrap, "wrap", periodic);
