use stencil_runtime::{Grid, Real, Result, stencil};

stencil! {
    pub fn program<T: Real>(u: &mut Grid<T, 1>) -> Result<()> {
        forall i in u {
            u = T::of(0.5);
        }
        Ok(())
    }
}

fn main() {}
