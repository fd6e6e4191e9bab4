use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(f: &mut Grid<[f64; 2], 2>) -> Result<()> {
        forall (i, j) in f.interior(2) {
            f[0] = laplace::<8>(f[1]);
        }
        Ok(())
    }
}

fn main() {}
