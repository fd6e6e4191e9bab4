use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>, v: &mut Grid<[f64; 2], 1>) -> Result<()> {
        swap(u, v);
        Ok(())
    }
}

fn main() {}
