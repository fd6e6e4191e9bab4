use stencil_runtime::{Grid, Result, stencil};

stencil! {
    #[point]
    fn twice(x: f64) -> f64 { 2.0 * x }

    pub fn program(u: &mut Grid<f64, 1>, narrow: f32) -> Result<()> {
        forall i in u {
            u = twice(u, u) + twice(narrow);
        }
        Ok(())
    }
}

fn main() {}
