use stencil_runtime::{Grid, Result, stencil};

stencil! {
    #[point]
    fn upwind(f: Field<f64>, x: Axis) -> f64 { f - f.shift(x, -1) }

    #[point]
    fn square<T: Real>(x: T) -> T { x * x }

    #[strict]
    pub fn later(u: &mut Grid<f64, 2>, mean: &mut Grid<f64, 1>, small: u8, n: usize) -> Result<f64> {
        let mut total: f64 = 0.0;
        sweep (i, j) in u.interior(1) { u = u[i - 1, j]; }
        forall (i, j) in u {
            total += u;
            u = laplace::<2>(u) + upwind(u, i) + square(u);
            u = small as f64 + u.sinh();
        }
        println!();
        forall (i, j) in u {
            mean[i] += u;
            u = u[2 * i, j] + u[i + n, j];
            u = [1.0, 2.0][i % 2];
            let x = u;
            u = x[j, i];
        }
        Ok(total)
    }

    pub fn never(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            while u > 1.0 { u *= 0.5; }
            u = match i { 0 => 1.0, _ => 0.0 };
            println!("{}", u);
            forall j in u { }
            #[cfg(any())]
            u = 0.0;
            let x;
            return Ok(());
        }
        Ok(())
    }

    pub fn does_not_parse(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u { u = 1.0 +; }
        Ok(())
    }
}

mod other_grids {
    pub struct Grid<T, const RANK: usize>(T);

    stencil_runtime::stencil! {
        pub fn cells<T>(a: &mut Grid<u8, 1>, b: &mut Grid<[f64; 9], 1>, c: &mut Grid<T, 1>, d: &mut Grid<f64, 5>) -> stencil_runtime::Result<()> {
            forall i in a { }
            forall i in b { }
            forall i in c { }
            forall i in d { }
            Ok(())
        }
    }
}

fn main() {
    let _ = does_not_parse;
}
