use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(#[boundary(periodic)] u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            u = u[i + 60_000].shift(i, 60_000);
        }
        Ok(())
    }
}

fn main() {}
