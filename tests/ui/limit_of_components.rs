use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            let huge = [[0.0; 1_000_000]; 1_000_000];
        }
        Ok(())
    }
}

fn main() {}
