use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 2>) -> Result<()> {
        forall i in 0..u[0, 0] as i64 {
            u[i, 0] = 1.0;
        }
        Ok(())
    }
}

fn main() {}
