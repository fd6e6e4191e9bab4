use stencil_runtime::{Grid, Result, stencil};

stencil! {
    #[point]
    fn twice(x: f64) -> f64 { 2.0 * x }

    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        let x: f64 = twice(1.0);
        u[0] = x;
        Ok(())
    }
}

fn main() {}
