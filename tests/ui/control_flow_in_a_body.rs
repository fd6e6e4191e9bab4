use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            while u > 1.0 { u *= 0.5; }
            u = match i { 0 => 1.0, _ => 0.0 };
            return Ok(());
        }
        Ok(())
    }
}

fn main() {}
