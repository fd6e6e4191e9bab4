use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>, slice: &[f64]) -> Result<()> {
        forall i in u {
            u = slice[0];
        }
        Ok(())
    }
}

fn main() {}
