use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(#[boundary(periodic)] u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            u = d1::<3>(u, i) + d2(u, i);
        }
        Ok(())
    }
}

fn main() {}
