use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>, n: usize) -> Result<()> {
        forall i in u {
            for q in 0..n { u += q as f64; }
        }
        Ok(())
    }
}

fn main() {}
