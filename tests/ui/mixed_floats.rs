use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>, narrow: f32) -> Result<()> {
        forall i in u {
            u = u * narrow;
        }
        Ok(())
    }
}

fn main() {}
