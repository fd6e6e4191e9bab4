//! The stars of the suite `steps` as simulations have them, and four small simulations.

use stencil_runtime::{Grid, Points, Result, stencil};

macro_rules! stars_under {
    ($rule:ident) => {
        pub mod $rule {
            use super::*;

            stencil! {
                pub fn star2d(#[boundary($rule)] u: &mut Grid<f64, 2>, w: [[f64; 3]; 3], steps: usize) -> Result<()> {
                    for _ in 0..steps {
                        forall (i, j) in u {
                            u = w[1][1] * u
                                + w[0][1] * u[i - 1, j] + w[2][1] * u[i + 1, j]
                                + w[1][0] * u[i, j - 1] + w[1][2] * u[i, j + 1];
                        }
                    }
                    Ok(())
                }

                pub fn star3d(#[boundary($rule)] u: &mut Grid<f64, 3>, w: [[[f64; 3]; 3]; 3], steps: usize) -> Result<()> {
                    for _ in 0..steps {
                        forall (i, j, k) in u {
                            u = w[1][1][1] * u
                                + w[0][1][1] * u[i - 1, j, k] + w[2][1][1] * u[i + 1, j, k]
                                + w[1][0][1] * u[i, j - 1, k] + w[1][2][1] * u[i, j + 1, k]
                                + w[1][1][0] * u[i, j, k - 1] + w[1][1][2] * u[i, j, k + 1];
                        }
                    }
                    Ok(())
                }
            }
        }
    };
}

stars_under!(periodic);
stars_under!(clamp);
stars_under!(mirror);

stencil! {
    #[point]
    fn star2(u: Field<f64>, x: Axis, y: Axis, w: [[f64; 3]; 3]) -> f64 {
        w[1][1] * u + w[0][1] * u.shift(x, -1) + w[2][1] * u.shift(x, 1) + w[1][0] * u.shift(y, -1) + w[1][2] * u.shift(y, 1)
    }

    #[point]
    fn star3(u: Field<f64>, x: Axis, y: Axis, z: Axis, w: [[[f64; 3]; 3]; 3]) -> f64 {
        w[1][1][1] * u
            + w[0][1][1] * u.shift(x, -1) + w[2][1][1] * u.shift(x, 1)
            + w[1][0][1] * u.shift(y, -1) + w[1][2][1] * u.shift(y, 1)
            + w[1][1][0] * u.shift(z, -1) + w[1][1][2] * u.shift(z, 1)
    }

    /// No flux passes any side.
    pub fn edges2d(u: &mut Grid<f64, 2>, w: [[f64; 3]; 3], steps: usize) -> Result<()> {
        let [n, m] = u.shape();
        for _ in 0..steps {
            forall (i, j) in u.interior(1) { u = star2(u, i, j, w); }
            forall j in 0..m { u[0, j] = u[1, j]; u[n - 1, j] = u[n - 2, j]; }
            forall i in 0..n { u[i, 0] = u[i, 1]; u[i, m - 1] = u[i, m - 2]; }
        }
        Ok(())
    }

    /// No flux passes any face.
    pub fn edges3d(u: &mut Grid<f64, 3>, w: [[[f64; 3]; 3]; 3], steps: usize) -> Result<()> {
        let [l, n, m] = u.shape();
        for _ in 0..steps {
            forall (i, j, k) in u.interior(1) { u = star3(u, i, j, k, w); }
            forall (j, k) in (0..n, 0..m) { u[0, j, k] = u[1, j, k]; u[l - 1, j, k] = u[l - 2, j, k]; }
            forall (i, k) in (0..l, 0..m) { u[i, 0, k] = u[i, 1, k]; u[i, n - 1, k] = u[i, n - 2, k]; }
            forall (i, j) in (0..l, 0..n) { u[i, j, 0] = u[i, j, 1]; u[i, j, m - 1] = u[i, j, m - 2]; }
        }
        Ok(())
    }

    pub fn swapping2d(u: &mut Grid<f64, 2>, next: &mut Grid<f64, 2>, w: [[f64; 3]; 3], steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) { next = star2(u, i, j, w); }
            swap(u, next);
        }
        Ok(())
    }

    pub fn swapping3d(u: &mut Grid<f64, 3>, next: &mut Grid<f64, 3>, w: [[[f64; 3]; 3]; 3], steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j, k) in u.interior(1) { next = star3(u, i, j, k, w); }
            swap(u, next);
        }
        Ok(())
    }

    /// Sources between the cells.
    pub fn sourced2d(u: &mut Grid<f64, 2>, w: [[f64; 3]; 3], sources: &Points<2>, steps: usize) -> Result<()> {
        for t in 0..steps {
            forall (i, j) in u.interior(1) { u = star2(u, i, j, w); }
            forall s in sources { u[sources[s]] += 1.0 / (t + 1) as f64; }
        }
        Ok(())
    }

    /// A transverse electric wave, driven along one side.
    pub fn fdtd_2d(ex: &mut Grid<f64, 2>, ey: &mut Grid<f64, 2>, hz: &mut Grid<f64, 2>, steps: usize) -> Result<()> {
        let [n, m] = hz.shape();
        for t in 0..steps {
            forall j in 0..m { ey[0, j] = t as f64; }
            forall (i, j) in (1..n, 0..m) { ey -= 0.5 * (hz - hz[i - 1, j]); }
            forall (i, j) in (0..n, 1..m) { ex -= 0.5 * (hz - hz[i, j - 1]); }
            forall (i, j) in (0..n - 1, 0..m - 1) { hz -= 0.7 * (ex[i, j + 1] - ex + ey[i + 1, j] - ey); }
        }
        Ok(())
    }

    /// The temperature of a chip, with a thermal resistance along each axis and one to the air.
    pub fn hotspot(#[boundary(clamp)] t: &mut Grid<f64, 2>, power: &Grid<f64, 2>, r: [f64; 3], steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in t {
                t += 0.1 * (power + d2::<2>(t, i) / r[0] + d2::<2>(t, j) / r[1] + (80.0 - t) / r[2]);
            }
        }
        Ok(())
    }

    pub fn heat(u: &mut Grid<f64, 2>, r: f64, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) { u += r * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4.0 * u); }
        }
        Ok(())
    }
}
