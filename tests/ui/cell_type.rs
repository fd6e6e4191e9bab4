use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<[f64; 0], 1>, v: &mut Grid<[[u8; 64]; 64], 1>) -> Result<()> {
        forall i in u {}
        forall i in v {}
        Ok(())
    }
}

fn main() {}
