use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            u = 1.0 +;
        }
        Ok(())
    }
}

fn main() {
    let _: fn(&mut Grid<f64, 1>) -> Result<()> = program;
}
