use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>, v: &Grid<f64, 1>) -> Result<()> {
        forall i in 0..4 {
            u[2 * i] = v[i + i];
        }
        Ok(())
    }
}

fn main() {}
