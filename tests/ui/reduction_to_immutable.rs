use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        let total = 0.0;
        forall i in u {
            total += u;
        }
        println!("{total}");
        Ok(())
    }
}

fn main() {}
