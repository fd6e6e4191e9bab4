use stencil_runtime::{Grid, Real, Result, stencil};

stencil! {
    pub fn program<T: Real>(u: &mut Grid<T, 1>, x: f64) -> Result<()> {
        forall i in u {
            u *= x;
        }
        Ok(())
    }
}

fn main() {}
