use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 2>) -> Result<()> {
        let _: f64 = u[0, 0];
        Ok(())
    }
}

fn main() {}
