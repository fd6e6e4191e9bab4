use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 2>, n: usize) -> Result<()> {
        forall i in 0..n {
            u[i, i] = 1.0;
        }
        Ok(())
    }
}

fn main() {}
