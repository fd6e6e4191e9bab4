use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program<T: stencil_runtime::Element>(u: &mut Grid<T, 1>) -> Result<()> {
        forall i in u {}
        Ok(())
    }
}

fn main() {}
