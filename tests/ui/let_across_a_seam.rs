use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(#[boundary(periodic)] c: &mut Grid<f64, 1>) -> Result<()> {
        forall i in c {
            let flux = (i * 7919 % 13) as f64;
            c += flux - flux[i - 1];
        }
        Ok(())
    }
}

fn main() {}
