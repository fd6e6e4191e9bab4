use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            println!("{}", u);
        }
        Ok(())
    }
}

fn main() {}
