use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &Grid<f64, 1>) -> Result<()> {
        forall i in u { assert!(u > 0.0, "bad at {i}"); }
        Ok(())
    }
}

fn main() {}
