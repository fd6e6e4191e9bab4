//! The programs that are timed. The border keeps its values, and the weights are known only at run time.
//!
//! A table has the centre's weight in its middle, and a star uses only its axes. A symmetric table is indexed by the
//! distance along each axis.

use stencil_runtime::{Grid, Result, stencil};

// The suite `reuse` compiles these two with reuse and without, from one source.
pub use crate::reuse::filters::on::{box2d_r2_sym_f64, box3d_r1_sym_f64};

stencil! {
    /// The 5-point star.
    pub fn star2d_r1_f64(u: &mut Grid<f64, 2>, w: [[f64; 3]; 3], steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) {
                u = w[1][1] * u
                    + w[0][1] * u[i - 1, j] + w[2][1] * u[i + 1, j]
                    + w[1][0] * u[i, j - 1] + w[1][2] * u[i, j + 1];
            }
        }
        Ok(())
    }

    /// The 5-point star, in single precision.
    pub fn star2d_r1_f32(u: &mut Grid<f32, 2>, w: [[f32; 3]; 3], steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) {
                u = w[1][1] * u
                    + w[0][1] * u[i - 1, j] + w[2][1] * u[i + 1, j]
                    + w[1][0] * u[i, j - 1] + w[1][2] * u[i, j + 1];
            }
        }
        Ok(())
    }

    /// The 7-point star.
    pub fn star3d_r1_f64(u: &mut Grid<f64, 3>, w: [[[f64; 3]; 3]; 3], steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j, k) in u.interior(1) {
                u = w[1][1][1] * u
                    + w[0][1][1] * u[i - 1, j, k] + w[2][1][1] * u[i + 1, j, k]
                    + w[1][0][1] * u[i, j - 1, k] + w[1][2][1] * u[i, j + 1, k]
                    + w[1][1][0] * u[i, j, k - 1] + w[1][1][2] * u[i, j, k + 1];
            }
        }
        Ok(())
    }

    /// The 7-point star, in single precision.
    pub fn star3d_r1_f32(u: &mut Grid<f32, 3>, w: [[[f32; 3]; 3]; 3], steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j, k) in u.interior(1) {
                u = w[1][1][1] * u
                    + w[0][1][1] * u[i - 1, j, k] + w[2][1][1] * u[i + 1, j, k]
                    + w[1][0][1] * u[i, j - 1, k] + w[1][2][1] * u[i, j + 1, k]
                    + w[1][1][0] * u[i, j, k - 1] + w[1][1][2] * u[i, j, k + 1];
            }
        }
        Ok(())
    }

    /// The 9-point star.
    pub fn star2d_r2_f64(u: &mut Grid<f64, 2>, w: [[f64; 5]; 5], steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(2) {
                let mut sum = w[2][2] * u;
                for d in 1..=2 {
                    sum += w[2 - d][2] * u[i - d, j] + w[2 + d][2] * u[i + d, j];
                    sum += w[2][2 - d] * u[i, j - d] + w[2][2 + d] * u[i, j + d];
                }
                u = sum;
            }
        }
        Ok(())
    }

    /// The 13-point star.
    pub fn star3d_r2_f64(u: &mut Grid<f64, 3>, w: [[[f64; 5]; 5]; 5], steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j, k) in u.interior(2) {
                let mut sum = w[2][2][2] * u;
                for d in 1..=2 {
                    sum += w[2 - d][2][2] * u[i - d, j, k] + w[2 + d][2][2] * u[i + d, j, k];
                    sum += w[2][2 - d][2] * u[i, j - d, k] + w[2][2 + d][2] * u[i, j + d, k];
                    sum += w[2][2][2 - d] * u[i, j, k - d] + w[2][2][2 + d] * u[i, j, k + d];
                }
                u = sum;
            }
        }
        Ok(())
    }

    /// The 9-point box.
    pub fn box2d_r1_f64(u: &mut Grid<f64, 2>, w: [[f64; 3]; 3], steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) {
                let mut sum = 0.0;
                for di in -1..=1 {
                    for dj in -1..=1 {
                        sum += w[1 + di][1 + dj] * u[i + di, j + dj];
                    }
                }
                u = sum;
            }
        }
        Ok(())
    }

    /// The 9-point box, the same under a mirror of any axis.
    pub fn box2d_r1_sym_f64(u: &mut Grid<f64, 2>, w: [[f64; 2]; 2], steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) {
                let mut sum = 0.0;
                for di in -1..=1 {
                    for dj in -1..=1 {
                        sum += w[di.abs()][dj.abs()] * u[i + di, j + dj];
                    }
                }
                u = sum;
            }
        }
        Ok(())
    }

    /// The 25-point box.
    pub fn box2d_r2_f64(u: &mut Grid<f64, 2>, w: [[f64; 5]; 5], steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(2) {
                let mut sum = 0.0;
                for di in -2..=2 {
                    for dj in -2..=2 {
                        sum += w[2 + di][2 + dj] * u[i + di, j + dj];
                    }
                }
                u = sum;
            }
        }
        Ok(())
    }

    /// The 27-point box.
    pub fn box3d_r1_f64(u: &mut Grid<f64, 3>, w: [[[f64; 3]; 3]; 3], steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j, k) in u.interior(1) {
                let mut sum = 0.0;
                for di in -1..=1 {
                    for dj in -1..=1 {
                        for dk in -1..=1 {
                            sum += w[1 + di][1 + dj][1 + dk] * u[i + di, j + dj, k + dk];
                        }
                    }
                }
                u = sum;
            }
        }
        Ok(())
    }

    /// The wave equation, with a 25-point star and the squared Courant number `m`.
    pub fn wave3d_r4_f32(
        u: &mut Grid<f32, 3>,
        previous: &mut Grid<f32, 3>,
        m: &Grid<f32, 3>,
        w: [[[f32; 9]; 9]; 9],
        steps: usize,
    ) -> Result<()> {
        for _ in 0..steps {
            forall (i, j, k) in u.interior(4) {
                let mut sum = w[4][4][4] * u;
                for d in 1..=4 {
                    sum += w[4 - d][4][4] * u[i - d, j, k] + w[4 + d][4][4] * u[i + d, j, k];
                    sum += w[4][4 - d][4] * u[i, j - d, k] + w[4][4 + d][4] * u[i, j + d, k];
                    sum += w[4][4][4 - d] * u[i, j, k - d] + w[4][4][4 + d] * u[i, j, k + d];
                }
                previous = 2.0 * u - previous + m * sum;
            }
            swap(u, previous);
        }
        Ok(())
    }
}
