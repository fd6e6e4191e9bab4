use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(#[boundary(periodic)] u: &mut Grid<f64, 1>) -> Result<()> {
        for s in 0..1000 {
            forall i in u { u = u.shift(i, s); }
        }
        Ok(())
    }
}

fn main() {}
