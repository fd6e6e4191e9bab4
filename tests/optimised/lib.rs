//! The programs that tests run on billions of cells.
//!
//! A program's CPU code is compiled with the crate that holds it, so these have one that is always optimised.

use stencil_runtime::{Grid, Result, stencil};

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
}
