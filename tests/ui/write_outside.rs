use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 2>) -> Result<()> {
        forall (i, j) in u {
            u[i + 1, j] = 0.0;
        }
        Ok(())
    }
}

fn main() {}
