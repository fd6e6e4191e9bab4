use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn program(u: &mut Grid<f64, 1>, k: &mut Grid<i32, 1>) -> Result<()> {
        forall i in u {
            let x = misspelt;
            u = x + 1.0;
            k = 0.5;
        }
        println!();
        forall i in u {
            u = u[i + 1];
        }
        println!();
        swap(u, k);
        Ok(())
    }
}

fn main() {}
