use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(#[boundary(clamp)] k: &mut Grid<i32, 1>) -> Result<()> {
        forall i in k {
            k = d2::<2>(k, i);
        }
        Ok(())
    }
}

fn main() {}
