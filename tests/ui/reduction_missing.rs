use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 2>, row: &mut Grid<f64, 1>) -> Result<()> {
        forall (i, j) in u {
            row[j] = u;
        }
        Ok(())
    }
}

fn main() {}
