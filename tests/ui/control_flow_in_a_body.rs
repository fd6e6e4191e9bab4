use stencil_runtime::{Grid, Result, stencil};

stencil! {
    #[point]
    fn sum(x: f64) -> f64 { x + return 1.0 }

    #[point]
    fn doubled(x: [f64; 2]) -> [f64; 2] { x.map(|x| return 2.0 * x) }

    #[point]
    fn nothing(x: f64) -> f64 { if x < 0.0 { return; } x }

    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            while u > 1.0 { u *= 0.5; }
            return Ok(());
        }
        Ok(())
    }
}

fn main() {}
