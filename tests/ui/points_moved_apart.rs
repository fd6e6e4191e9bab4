use stencil_runtime::{Grid, Points, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>, sources: &Points<1>) -> Result<()> {
        forall s in sources {
            u[sources[s] + [s as f64]] += 1.0;
        }
        Ok(())
    }
}

fn main() {}
