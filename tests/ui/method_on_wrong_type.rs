use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(k: &mut Grid<i32, 1>) -> Result<()> {
        forall i in k {
            k = k.sqrt();
        }
        Ok(())
    }
}

fn main() {}
