use stencil_runtime::{Grid, Result, stencil};

stencil! {
    #[point]
    fn narrow(x: f64) -> f32 { x }

    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            u = narrow(u) as f64;
        }
        Ok(())
    }
}

fn main() {}
