use stencil_runtime::{Grid, Result, stencil};

stencil! {
    #[point]
    fn behind(f: Field<f64>, x: Axis) -> f64 { f.shift(x, -1) }

    pub fn program(#[boundary(periodic)] u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            u = d1::<2>(u, 0) + behind(u, i + 1);
        }
        Ok(())
    }
}

fn main() {}
