use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            #[boundary(clamp)]
            let mut a = u;
            #[boundary(constant(u))]
            let b = u;
            #[boundary(clamp, clamp)]
            let c = u;
            u = a + b + c;
        }
        sweep i in u {
            #[boundary(clamp)]
            let d = 1.0;
            u = d;
        }
        Ok(())
    }
}

fn main() {}
