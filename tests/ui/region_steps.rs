use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn zero(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in (0..8).step_by(0) { u = 1.0; }
        Ok(())
    }

    pub fn two(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in (0..8).step_by(2).step_by(3) { u = 1.0; }
        Ok(())
    }
}

fn main() {}
