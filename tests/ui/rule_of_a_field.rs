use stencil_runtime::{Grid, stencil};

stencil! {
    pub struct Model {
        #[boundary(constant(2.0 * self.wall))]
        pub u: Grid<f64, 1>,
        #[boundary(periodic)]
        pub wall: f64,
        #[boundary([mirror, clamp])]
        pub flow: Grid<[f64; 3], 1>,
        #[boundary([mirror, periodic])]
        pub pair: Grid<[f64; 2], 1>,
    }
}

fn main() {}
