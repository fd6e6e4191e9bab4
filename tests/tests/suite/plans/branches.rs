//! A kernel skips dear work that a cell does not choose, and no bit changes.

use super::tiled_plans;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use stencil_runtime::testing::kernel::{Dialect, Expression, Statement};
use stencil_runtime::testing::plan::Plan;
use stencil_runtime::testing::{emulator, force_plan};
use stencil_runtime::{Device, Grid, Result, stencil};
use stencil_tests::{float_bits, on_every_device};

type Plane = Grid<f64, 2>;

stencil! {
    /// Newton's method, which each cell leaves after its own number of iterations.
    fn solve(#[boundary(periodic)] u: &mut Grid<f64, 2>, v: &mut Grid<f64, 2>) -> Result<()> {
        forall (i, j) in u {
            let mut x = 0.5 * v;
            for _ in 0..3 {
                if (x * x * x - v).abs() > 0.3 { x -= (x.powi(3) - v) / (3.0 * x * x + (-x.abs()).exp()); }
            }
            u = x + u[i - 1, j + 1];
        }
        Ok(())
    }

    /// Both sides are dear, one holds another choice, a value is shared by them, and neighbours need the result.
    fn choose(#[boundary(periodic)] u: &mut Grid<f64, 2>, #[boundary(periodic)] v: &mut Grid<f64, 2>) -> Result<()> {
        forall (i, j) in u {
            let shared = (u * u + 1.0).ln();
            let inner = if u > 1.0 { u.sqrt().exp() / v.exp() } else { shared };
            let chosen = if !(v < 0.0) { inner * v.sin() } else { (u[i, j - 1] + shared).tanh() / v };
            u = chosen[i + 1, j] - chosen[i, j + 1];
            v = if u.abs() < 0.5 { chosen.cos() / (1.0 + u.exp()) } else { v };
        }
        Ok(())
    }

    fn dear(u: &mut Grid<f64, 2>, v: &mut Grid<f64, 2>) -> Result<()> {
        forall (i, j) in u { if v > 0.0 { u = 1.0 / (u + 2.0 / (u + 3.0 / (u + 4.0 / v))); } }
        Ok(())
    }

    fn cheap(u: &mut Grid<f64, 2>, v: &mut Grid<f64, 2>) -> Result<()> {
        forall (i, j) in u { if v > 0.0 { u /= v; } }
        Ok(())
    }
}

type Program = fn(&mut Plane, &mut Plane) -> Result<()>;

fn plans() -> impl Iterator<Item = Plan> {
    tiled_plans().into_iter().chain([Plan::baseline()])
}

fn bits(device: &Device, program: Program) -> Result<Vec<u64>> {
    let number = |n: usize| if n == 17 { f64::NAN } else { (n % 23) as f64 / 4.0 - 2.5 };
    let grid = |stride: usize| Grid::from_fn(device, [9, 70], |[i, j]| number(stride * i + j * j));
    let (mut u, mut v) = (grid(1)?, grid(5)?);
    program(&mut u, &mut v)?;
    Ok([u.to_vec()?, v.to_vec()?].concat().into_iter().map(float_bits).collect())
}

#[test]
fn cells_that_take_different_sides_have_the_bits_of_the_interpreter() -> Result<()> {
    for program in [solve, choose, dear] as [Program; 3] {
        let wanted = bits(&Device::open("reference")?, program)?;
        on_every_device(|device| {
            for plan in plans() {
                force_plan(device, Some(plan.clone()));
                assert!(bits(device, program)? == wanted, "{plan}");
            }
            Ok(())
        });
    }
    Ok(())
}

/// The divisions in `body` that a thread does whenever it stores.
fn unskipped(body: &[Statement]) -> usize {
    let is_arithmetic = |it: &Statement| matches!(it, Statement::Define(..) | Statement::Assign(..));
    let of = |statement: &Statement| match statement {
        Statement::Define(_, Expression::Apply(op, _)) => usize::from(format!("{op:?}") == "Div"),
        Statement::If { then, otherwise, .. } if then.iter().chain(otherwise).all(is_arithmetic) => 0,
        Statement::If { then, otherwise, .. } => unskipped(then) + unskipped(otherwise),
        Statement::For { body, .. } => unskipped(body),
        _ => 0,
    };
    body.iter().map(of).sum()
}

#[test]
fn only_dear_work_is_behind_a_branch() -> Result<()> {
    let count = Arc::new(AtomicUsize::new(usize::MAX));
    let seen = count.clone();
    let device = emulator(Dialect::Cuda, move |module| seen.store(unskipped(&module.kernels[0].body), Relaxed));
    for (program, wanted) in [(dear as Program, 0), (cheap, 1)] {
        bits(&device, program)?;
        assert_eq!(count.load(Relaxed), wanted);
    }
    Ok(())
}
