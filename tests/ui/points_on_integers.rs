use stencil_runtime::{Grid, Points, Result, stencil};

stencil! {
    pub fn program(k: &mut Grid<i32, 1>, sources: &Points<1>) -> Result<()> {
        forall s in sources {
            k[sources[s]] += 1;
        }
        Ok(())
    }
}

fn main() {}
