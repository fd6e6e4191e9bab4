use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        let id = std::process::id();
        forall i in u {
            u = id as f64;
        }
        Ok(())
    }
}

fn main() {}
