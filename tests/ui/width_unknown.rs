use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>, steps: u64) -> Result<()> {
        for t in 0..steps {
            forall i in u { u += (t.wrapping_sub(1) % 4) as f64; }
        }
        let bit = 1;
        forall i in u { u = (bit << 31) as f64; }
        Ok(())
    }
}

fn main() {}
