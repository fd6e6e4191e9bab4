use stencil_runtime::{Grid, Result, stencil};

stencil! {
    #[point]
    fn same<T: Copy>(x: T) -> T { x }

    pub fn program(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            u = same(u);
        }
        Ok(())
    }
}

fn main() {}
