use stencil_runtime::{Grid, Result, stencil};

mod fine {
    pub const DT: f64 = 0.001;
}

stencil! {
    const DT: f64 = 0.1;

    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        use fine::*;
        forall i in u { u += DT; }
        Ok(())
    }
}

fn main() {}
