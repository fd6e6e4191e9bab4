use stencil_runtime::{Grid, Result, stencil};

mod outside {
    const SCALE: f64 = 2.0;

    stencil_runtime::stencil! {
        #[point]
        pub fn scaled(x: f64) -> f64 { SCALE * x }
    }
}

mod broken {
    stencil_runtime::stencil! {
        #[point]
        pub fn half(x: f64) -> f64 { x / 2 }
    }
}

const SCALE: f64 = 3.0;

stencil! {
    #[shared]
    use {broken::half, outside::*, outside::scaled};

    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            u = SCALE * half(scaled(u));
        }
        Ok(())
    }
}

fn main() {}
