use stencil_runtime::{Grid, Result, stencil};

stencil! {
    #[point]
    fn twice(x: f64) -> f64 { 2.0 * x }

    #[point]
    fn wrong_result(x: f64) -> f32 { x }

    pub fn types(u: &mut Grid<f64, 1>, k: &mut Grid<i32, 1>, narrow: f32) -> Result<()> {
        forall i in u {
            u = 2 * u;
            u = u * narrow;
            u = i;
            u = u & u;
            k = k.sqrt();
            if u { k = 1; }
            u = if k > 0 { 1.0 } else { false };
            u = twice(u, u) + twice(narrow) + wrong_result(u) as f64;
            let (a, b) = (1.0, 2.0, 3.0);
            u = a + b;
            u = u[0.5];
            u = true as f64;
        }
        swap(u, k);
        Ok(())
    }

    pub fn values(u: &mut Grid<f32, 1>, k: &mut Grid<i32, 1>, w: [f32; 3], n: usize) -> Result<()> {
        forall i in u {
            k = 3_000_000_000;
            u = 1e39;
            k /= 0;
            k = 100 / k;
            u = w[3];
            u = u.powi(n);
            u = u.clamp(1.0, 0.0);
            for q in 0..n { u += q as f32; }
        }
        Ok(())
    }

    pub fn names(u: &mut Grid<f64, 2>, fixed: &Grid<f64, 2>, line: &Grid<f64, 1>, slice: &[f64]) -> Result<()> {
        let unknown = std::process::id();
        forall (i, j) in u {
            u = misspelt + unknown + slice[0];
            u = line + line[i, j] + fixed[i];
            fixed = u;
            let x = 1.0;
            x = 2.0;
            i = 0;
            u = helper(x);
            u = fixed[lookup(i), j];
        }
        forall i in u { }
        forall (i, i) in u { }
        forall (i, j) in (0.., 0..1) { }
        let _: [f64; 2] = [u[0, 0], twice(1.0)];
        Ok(())
    }

    pub fn no_result(u: &mut Grid<f64, 1>) {
        u[0] = 1.0;
    }
}

fn main() {
    // The signatures survive.
    let _: fn(&mut Grid<f64, 1>, &mut Grid<i32, 1>, f32) -> Result<()> = types;
}
