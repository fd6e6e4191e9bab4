use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            let (a, b) = (1.0, 2.0, 3.0);
            u = a + b;
        }
        Ok(())
    }
}

fn main() {}
