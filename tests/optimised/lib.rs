//! The programs that tests run on billions of cells, or that must really use vectors.
//!
//! A program's CPU code is compiled with the crate that holds it, so these have one that is always optimised.

use stencil_runtime::{Grid, Real, Result, stencil};

stencil! {
    /// For the test that shares a point function between crates.
    #[point]
    pub fn cube<T: Real>(x: T) -> T { x * x * x }

    /// Gives each cell its place in row-major order, modulo 251.
    pub fn number(u: &mut Grid<u8, 3>) -> Result<()> {
        let [_, n, m] = u.shape();
        forall (i, j, k) in u { u = (((i * n + j) * m + k) % 251) as u8; }
        Ok(())
    }

    /// Copies `u` to `v`.
    pub fn copy(v: &mut Grid<u8, 3>, u: &Grid<u8, 3>) -> Result<()> {
        forall (i, j, k) in v { v = u; }
        Ok(())
    }

    /// How many cells of `v` equal those of `u`.
    pub fn count_equal(v: &Grid<u8, 3>, u: &Grid<u8, 3>) -> Result<i64> {
        let mut count: i64 = 0;
        forall (i, j, k) in v { count += (v == u) as i64; }
        Ok(count)
    }

    /// Steps of the wave equation, which revise `previous` in place.
    pub fn wave(u: &mut Grid<f32, 3>, previous: &mut Grid<f32, 3>) -> Result<()> {
        for _ in 0..4 {
            forall (i, j, k) in u.interior(1) { previous = 2.0 * u - previous + 0.1 * laplace::<2>(u); }
            swap(u, previous);
        }
        Ok(())
    }

    /// Takes the least of each 12 x 12 cells of `u`, and adds `v`.
    pub fn erode(#[boundary(periodic, mirror)] u: &mut Grid<f32, 2>, v: &mut Grid<f32, 2>) -> Result<()> {
        for _ in 0..3 {
            forall (i, j) in u {
                let mut least = u;
                for di in -5..7 {
                    for dj in -6..6 { least = least.min(u[i + di, j + dj]); }
                }
                u = least + v;
            }
        }
        Ok(())
    }

    /// Diffuses `u`, and adds the changes to a corner of `v`.
    pub fn diffuse_and_sum(u: &mut Grid<f64, 2>, v: &mut Grid<f64, 2>) -> Result<()> {
        for _ in 0..5 {
            forall (i, j) in u.interior(1) {
                let change = 0.2 * laplace::<2>(u);
                v[0, 0] += change;
                u += change;
            }
        }
        Ok(())
    }
}

stencil! {
    /// Each operation, also on the constants that an optimiser would take out or fold.
    #[strict]
    #[subnormals(flush)]
    pub fn flushing<T: Real>(out: &mut Grid<[T; 24], 2>, operands: &Grid<[T; 3], 2>, host: T) -> Result<()> {
        forall (i, j) in out {
            let [a, b, c] = operands;
            out = [
                a + b, a - b, a * b, a / b, a.mul_add(b, c), a.mul_add(b, -c), a.sqrt(), -a, a.abs(), a.min(b), a.max(b),
                a.floor(), a.copysign(b), a.ceil(), a, if c < 0.0 { a } else { b },
                (a < b) as i32 as T * c, a * 1.0, a + -0.0, a / 3.0, a / 4.0, a * host, a / host,
                if a == b { 1e-30 } else { 3e-30 } * 1e-10,
            ];
        }
        Ok(())
    }
}
