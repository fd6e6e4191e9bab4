use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 2>, line: &Grid<f64, 1>) -> Result<()> {
        forall (i, j) in u {
            u = line + line[i, j] + u[i];
        }
        Ok(())
    }
}

fn main() {}
