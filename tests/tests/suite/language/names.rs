//! Names mean what they do to Rust: under the hygiene of macros, and where items shadow them.

use super::line;
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::on_every_device;

/// Gives the caller a `t` and a `w` of its own, beside those of the macro.
macro_rules! hygienic {
    ($t:ident, $w:ident, $e:expr) => {
        stencil! {
            fn with_local(u: &mut Grid<f64, 1>, $t: f64) -> Result<()> {
                forall i in u { let t = 2.0 * u; u = t + $e; }
                Ok(())
            }

            fn with_host(
                u: &mut Grid<f64, 1>,
                #[boundary(constant(7.0))] $w: &Grid<f64, 1>,
                #[boundary(constant(5000.0))] w: &Grid<f64, 1>,
                $t: f64,
            ) -> Result<f64> {
                let mut t = 3.0 * $e;
                forall i in u { u = t + $e + w[i + 1] + $w[i + 1]; }
                forall i in u { t = t.max($e + u); }
                Ok(t)
            }
        }
    };
}
hygienic!(t, w, t);

/// `$sum` is one operand wherever it stands.
macro_rules! with_operand {
    ($sum:expr, $count:expr) => {
        stencil! {
            const DOUBLE: f64 = $sum * 2.0;

            fn operands(#[boundary(constant(zero + $sum * 2.0))] u: &mut Grid<f64, 1>, zero: f64, none: &[u8]) -> Result<[f64; 2]> {
                let on_host = $sum * 2.0;
                assert_eq!($sum * 2.0, 6.0);
                u[0] = $sum * 2.0;
                u[1] = u[-1];
                u[none.len().max($count * 2)] = -$sum;
                for _ in 0..$count * 2 { u[2] += 1.0; }
                Ok([on_host, DOUBLE])
            }
        }
    };
}
with_operand!(1.0 + 2.0, 1 + 1);

mod fine {
    pub const DT: f64 = 0.001;
    pub const SAME: f64 = 2.0;
    pub const WIDTH: usize = 1;
}

stencil! {
    const DT: f64 = 0.1;
    const WIDTH: usize = 0;

    fn imported(#[boundary(constant(DT * scale))] u: &mut Grid<f64, 1>, scale: f64) -> Result<()> {
        use fine::{DT, WIDTH};
        const TWICE: f64 = 2.0 * DT;
        forall i in u.interior(WIDTH) { u = DT; }
        u[0] = TWICE;
        u[2] = u[3];
        Ok(())
    }

    fn references<'g>(mut a: &'g mut Grid<i32, 1>, mut b: &'g mut Grid<i32, 1>) -> Result<()> {
        use std::mem::swap;
        for _ in 0..3 {
            forall i in b { b = a + 1; }
            swap(&mut a, &mut b);
        }
        Ok(())
    }

    fn own_swap(a: &mut Grid<i32, 1>, b: &mut Grid<i32, 1>) -> Result<()> {
        fn swap(a: &mut Grid<i32, 1>, b: &mut Grid<i32, 1>) -> Result<()> {
            forall i in a { a += b; }
            Ok(())
        }
        swap(a, b)
    }
}

stencil! {
    const SAME: f64 = 2.0;
    const TABLE: [(f32, i32); 2] = [(0.1, -1), (f32::NAN, 2)];
    type Wide = f64;

    fn under_a_glob(u: &mut Grid<f64, 1>) -> Result<()> {
        use fine::*;
        forall i in u { u = SAME * TABLE[0].1 as Wide; }
        Ok(())
    }
}

#[test]
fn a_macros_names_are_not_its_callers() {
    on_every_device(|device| {
        let mut u = line(device, &[1.0])?;
        with_local(&mut u, 100.0)?;
        assert_eq!(u.to_vec()?, [102.0]);
        let w = line(device, &[0.0])?;
        assert_eq!(with_host(&mut u, &w, &w, 100.0)?, 5507.0);
        assert_eq!(u.to_vec()?, [5407.0]);
        Ok(())
    });
}

#[test]
fn an_import_in_a_function_shadows_the_blocks_constant() {
    on_every_device(|device| {
        let mut u = Grid::zeros(device, [3])?;
        imported(&mut u, 1.0)?;
        assert_eq!(u.to_vec()?, [0.002, 0.001, 0.1]);
        under_a_glob(&mut u)?;
        assert_eq!(u.to_vec()?, [-2.0; 3]);
        Ok(())
    });
}

#[test]
fn swapping_references_leaves_the_callers_grids_in_place() {
    on_every_device(|device| {
        let (mut a, mut b) = (line(device, &[0])?, line(device, &[0])?);
        references(&mut a, &mut b)?;
        assert_eq!((a.to_vec()?, b.to_vec()?), (vec![2], vec![3]));
        own_swap(&mut a, &mut b)?;
        assert_eq!((a.to_vec()?, b.to_vec()?), (vec![5], vec![3]));
        Ok(())
    });
}

#[test]
fn a_macros_operand_stays_whole() {
    on_every_device(|device| {
        let mut u = Grid::zeros(device, [5])?;
        assert_eq!(operands(&mut u, 0.0, &[])?, [6.0; 2]);
        assert_eq!(u.to_vec()?, [6.0, 6.0, 4.0, 0.0, -3.0]);
        Ok(())
    });
}
