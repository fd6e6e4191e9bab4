use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        let mut total = 0.0;
        forall i in u {
            total += u;
            u /= total;
        }
        Ok(())
    }
}

fn main() {}
