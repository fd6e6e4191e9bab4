use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 2>, w: [f64; 3], none: [f64; 0]) -> Result<()> {
        forall (i, j) in u {
            u = u.sum();
            u = none.max();
            u = w.iter().sum();
            u = w.map(f64::abs)[0];
            u = laplace::<2>(u, i);
            u = random_uniform(1, 0, i);
            u = random_uniform(0.5, 0, [i]);
        }
        Ok(())
    }

    pub fn twice(u: &mut Grid<f64, 2>) -> Result<()> {
        forall (i, j) in u.interior(1) { u = laplace::<2>(u, [j, j]); }
        Ok(())
    }
}

fn main() {}
