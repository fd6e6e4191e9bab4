use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 2>) -> Result<()> {
        forall (i, j) in u.interior(1) {
            let flux = u[i, j + 1] - u;
            u = flux[i, j + 1];
        }
        Ok(())
    }
}

fn main() {}
