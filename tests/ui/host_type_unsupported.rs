use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>, seed: u64) -> Result<()> {
        forall i in u {
            u = seed as f64;
        }
        Ok(())
    }
}

fn main() {}
