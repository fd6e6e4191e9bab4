use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(#[boundary(wrap)] u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            u = u[i - 1];
        }
        Ok(())
    }
}

fn main() {}
