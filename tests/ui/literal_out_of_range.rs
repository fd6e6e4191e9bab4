use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f32, 1>, k: &mut Grid<u8, 1>) -> Result<()> {
        forall i in u {
            k = 256;
            u = 1e39;
        }
        Ok(())
    }
}

fn main() {}
