use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 2>) -> Result<()> {
        forall (i, j) in u.interior(-1) {
            u = 0.0;
        }
        Ok(())
    }
}

fn main() {}
