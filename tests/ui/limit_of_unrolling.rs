use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            for _ in 0..1_000_000_000 { u += 1.0; }
        }
        Ok(())
    }
}

fn main() {}
