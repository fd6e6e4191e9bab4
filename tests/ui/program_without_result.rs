use stencil_runtime::{Grid, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>) {
        u[0] = 1.0;
    }
}

fn main() {}
