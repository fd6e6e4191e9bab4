use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn divergence(p: &mut Grid<f64, 2>, u: &Grid<f64, 2>) -> Result<()> {
        forall (i, j) in p { p = d1_forward::<2>(u, j); }
        Ok(())
    }
}

fn main() {}
