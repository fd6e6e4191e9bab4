use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 2>) -> Result<()> {
        forall (i, i) in u {
            u = 0.0;
        }
        Ok(())
    }
}

fn main() {}
