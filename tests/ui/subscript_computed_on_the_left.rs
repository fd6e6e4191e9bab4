use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>, keys: &Grid<i32, 1>) -> Result<()> {
        forall i in u {
            u[keys] += 1.0;
            u[i / 2] = 0.0;
        }
        Ok(())
    }
}

fn main() {}
