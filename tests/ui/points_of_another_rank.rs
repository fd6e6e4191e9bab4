use stencil_runtime::{Grid, Points, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 2>, sources: &Points<1>) -> Result<()> {
        forall s in sources {
            u[sources[s]] += 1.0;
        }
        Ok(())
    }
}

fn main() {}
