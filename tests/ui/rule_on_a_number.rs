use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>, #[boundary(clamp)] x: f64) -> Result<()> {
        forall i in u {
            u = x;
        }
        Ok(())
    }
}

fn main() {}
