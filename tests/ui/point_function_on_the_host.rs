use stencil_runtime::{Grid, Result, stencil};

stencil! {
    #[point]
    fn power(x: f64, n: i32) -> f64 { x.powi(n) }

    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        let x: f64 = power(1.0, 2);
        u[0] = x;
        Ok(())
    }
}

fn main() {}
