use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>, w: [f64; 3]) -> Result<()> {
        forall i in u {
            u = w[3];
        }
        Ok(())
    }
}

fn main() {}
