use stencil_runtime::{Grid, Result, stencil};

stencil! {
    #[point]
    fn forever(x: f64) -> f64 { forever(x) }

    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            u = forever(u);
        }
        Ok(())
    }
}

fn main() {}
