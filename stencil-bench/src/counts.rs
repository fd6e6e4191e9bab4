//! The operations of the filters of Chi and Cong, "Exploiting Computation Reuse for Stencil Accelerators" (DAC 2020).
//!
//! These programs are only counted. A table of weights is indexed by the sorted distances.

use stencil_runtime::{Grid, Kernels, Result, stencil};

use crate::reuse::filters::on::{CONTRAST, EROSION, F2D81PT, F3D125PT};

/// The multiplications and additions, or minima, that a cell of one filter takes.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Count {
    /// The filter's name.
    pub case: &'static str,
    /// As written.
    pub written: usize,
    /// The fewest that the search finds, with holding and exchange priced at zero.
    pub operations: usize,
    /// Under the default cost, which aims at time.
    pub compiled: usize,
}

/// Searches each filter for its fewest operations.
pub fn counts() -> impl Iterator<Item = Count> {
    let filters: [(&str, Kernels); 17] = [
        ("s2d5pt", S2D5PT),
        ("s2d33pt", S2D33PT),
        ("f2d9pt", F2D9PT),
        ("f2d81pt", F2D81PT),
        ("s3d7pt", S3D7PT),
        ("s3d25pt", S3D25PT),
        ("f3d27pt", F3D27PT),
        ("f3d125pt", F3D125PT),
        ("contrast", CONTRAST),
        ("smoother", SMOOTHER),
        ("erosion", EROSION),
        ("xcorr", XCORR),
        ("biharmonic", BIHARMONIC),
        ("box3x3", BOX3),
        ("box5x5", BOX5),
        ("box11x11", BOX11),
        ("box16x16", BOX16),
    ];
    filters.into_iter().map(|(case, kernels)| {
        let operations = kernels.operations();
        Count {
            case,
            written: operations.written,
            operations: kernels.fewest_operations(),
            compiled: operations.compiled,
        }
    })
}

macro_rules! symmetric_filter {
    ($name:ident, $kernels:ident, $radius:literal) => {
        stencil! {
            /// A square filter.
            #[kernels($kernels)]
            pub fn $name(u: &mut Grid<f32, 2>, w: [[f32; $radius + 1]; $radius + 1]) -> Result<()> {
                forall (i, j) in u.interior($radius) {
                    let mut sum = 0.0;
                    for di in -$radius..=$radius {
                        for dj in -$radius..=$radius {
                            sum += w[di.abs().min(dj.abs())][di.abs().max(dj.abs())] * u[i + di, j + dj];
                        }
                    }
                    u = sum;
                }
                Ok(())
            }
        }
    };
}

symmetric_filter!(f2d9pt, F2D9PT, 1);
symmetric_filter!(smoother, SMOOTHER, 12);

macro_rules! window_sum {
    ($name:ident, $kernels:ident, $side:literal, with_centre: $has_centre:literal) => {
        stencil! {
            /// The sum over a square.
            #[kernels($kernels)]
            pub fn $name(u: &mut Grid<f32, 2>) -> Result<()> {
                forall (i, j) in u.interior($side / 2) {
                    let mut sum = 0.0;
                    for di in -$side / 2..($side + 1) / 2 {
                        for dj in -$side / 2..($side + 1) / 2 {
                            if $has_centre || di != 0 || dj != 0 {
                                sum += u[i + di, j + dj];
                            }
                        }
                    }
                    u = sum;
                }
                Ok(())
            }
        }
    };
}

window_sum!(xcorr, XCORR, 19, with_centre: false);
window_sum!(box3, BOX3, 3, with_centre: true);
window_sum!(box5, BOX5, 5, with_centre: true);
window_sum!(box11, BOX11, 11, with_centre: true);
window_sum!(box16, BOX16, 16, with_centre: true);

stencil! {
    /// The 5-point star, with one weight.
    #[kernels(S2D5PT)]
    pub fn s2d5pt(u: &mut Grid<f32, 2>, w: f32) -> Result<()> {
        forall (i, j) in u.interior(1) {
            u = w * u + w * u[i - 1, j] + w * u[i + 1, j] + w * u[i, j - 1] + w * u[i, j + 1];
        }
        Ok(())
    }

    /// The 33-point star.
    #[kernels(S2D33PT)]
    pub fn s2d33pt(u: &mut Grid<f32, 2>, w: [f32; 9]) -> Result<()> {
        forall (i, j) in u.interior(8) {
            let mut sum = w[0] * u;
            for d in 1..=8 {
                sum += w[d] * u[i - d, j] + w[d] * u[i + d, j] + w[d] * u[i, j - d] + w[d] * u[i, j + d];
            }
            u = sum;
        }
        Ok(())
    }

    /// The 7-point star, with one weight.
    #[kernels(S3D7PT)]
    pub fn s3d7pt(u: &mut Grid<f32, 3>, w: f32) -> Result<()> {
        forall (i, j, k) in u.interior(1) {
            u = w * u + w * u[i - 1, j, k] + w * u[i + 1, j, k] + w * u[i, j - 1, k] + w * u[i, j + 1, k]
                + w * u[i, j, k - 1] + w * u[i, j, k + 1];
        }
        Ok(())
    }

    /// The 25-point star.
    #[kernels(S3D25PT)]
    pub fn s3d25pt(u: &mut Grid<f32, 3>, w: [f32; 5]) -> Result<()> {
        forall (i, j, k) in u.interior(4) {
            let mut sum = w[0] * u;
            for d in 1..=4 {
                sum += w[d] * u[i - d, j, k] + w[d] * u[i, j - d, k] + w[d] * u[i, j, k - d];
                sum += w[d] * u[i + d, j, k] + w[d] * u[i, j + d, k] + w[d] * u[i, j, k + d];
            }
            u = sum;
        }
        Ok(())
    }

    /// The 27-point box, with one weight for the centre, the faces, the edges and the corners.
    #[kernels(F3D27PT)]
    pub fn f3d27pt(u: &mut Grid<f32, 3>, w: [f32; 4]) -> Result<()> {
        forall (i, j, k) in u.interior(1) {
            let mut sum = 0.0;
            for di in -1..=1 {
                for dj in -1..=1 {
                    for dk in -1..=1 {
                        sum += w[di.abs() + dj.abs() + dk.abs()] * u[i + di, j + dj, k + dk];
                    }
                }
            }
            u = sum;
        }
        Ok(())
    }

    /// The square of the 5-point Laplacian.
    #[kernels(BIHARMONIC)]
    pub fn biharmonic(u: &mut Grid<f32, 2>) -> Result<()> {
        forall (i, j) in u.interior(2) {
            u = 20.0 * u
                - 8.0 * u[i - 1, j] - 8.0 * u[i + 1, j] - 8.0 * u[i, j - 1] - 8.0 * u[i, j + 1]
                + 2.0 * u[i - 1, j - 1] + 2.0 * u[i - 1, j + 1] + 2.0 * u[i + 1, j - 1] + 2.0 * u[i + 1, j + 1]
                + u[i - 2, j] + u[i + 2, j] + u[i, j - 2] + u[i, j + 2];
        }
        Ok(())
    }
}
