use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<u8, 1>) -> Result<()> {
        forall i in u {
            u = -u;
            u += -1;
        }
        Ok(())
    }
}

fn main() {}
