use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            #[strict]
            u = 0.0;
        }
        Ok(())
    }
}

fn main() {}
