use stencil_runtime::{Grid, Result, stencil};

stencil! {
    #[point]
    fn forever(x: f64) -> f64 { forever(x) }

    pub fn limits(#[boundary(periodic)] u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            u = forever(u);
            u = u[i + 5_000_000_000];
            u = u[i + 60_000].shift(i, 60_000);
        }
        for s in 0..1000 { forall i in u { u = u[i + s]; } }
        forall i in u { for _ in 0..1_000_000_000 { u += 1.0; } }
        println!();
        forall i in u { let huge = [[0.0; 1_000_000]; 1_000_000]; }
        Ok(())
    }
}

fn main() {}
