use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            u = if u > 0.0 { 1.0 } else { false };
        }
        Ok(())
    }
}

fn main() {}
