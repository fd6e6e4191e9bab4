use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>, n: i32) -> Result<()> {
        forall i in u {
            u = u.powi(n);
        }
        Ok(())
    }
}

fn main() {}
