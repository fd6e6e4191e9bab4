use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 2>) -> Result<()> {
        forall (i, j) in u {
            let x = 2.0 * u;
            u = x[j, i];
        }
        Ok(())
    }
}

fn main() {}
