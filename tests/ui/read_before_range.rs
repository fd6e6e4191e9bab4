use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 2>, n: usize) -> Result<()> {
        forall j in 0..n {
            u[0, j] = u[1, j - 1];
        }
        Ok(())
    }
}

fn main() {}
