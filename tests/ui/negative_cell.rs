use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 2>) -> Result<()> {
        u[-1, 0] = 0.0;
        Ok(())
    }
}

fn main() {}
