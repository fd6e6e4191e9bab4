use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(f: &mut Grid<[f64; 3], 2>, q: usize) -> Result<()> {
        forall (i, j) in f {
            f[q] = 0.0;
        }
        Ok(())
    }
}

fn main() {}
