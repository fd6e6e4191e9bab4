use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 2>, mean: &mut Grid<f64, 1>) -> Result<()> {
        forall (i, j) in u {
            mean[i] += u;
            u -= mean[i];
        }
        Ok(())
    }
}

fn main() {}
