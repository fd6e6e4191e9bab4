use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 2>, t: usize, m: usize) -> Result<()> {
        sweep j in 0..m { u[t, j] = u[t - 1, j]; }
        Ok(())
    }
}

fn main() {}
