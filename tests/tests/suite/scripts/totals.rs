//! Totals stay on the device, with the results of a loop that the host runs.

use super::with_waits;
use crate::language::line;
use std::ops::ControlFlow;
use std::time::Duration;
use stencil_runtime::Progress;
use stencil_runtime::{Device, Error, Grid, Real, Result, stencil};
use stencil_tests::on_every_device;

struct Limits {
    tolerance: f64,
    most: usize,
}

/// Conjugate gradients. With a statement for `$rust`, Rust runs the loop.
macro_rules! solver {
    ($name:ident $(, $rust:expr)?) => {
        stencil! {
            fn $name(x: &mut Grid<f64, 1>, b: &Grid<f64, 1>, limits: &Limits) -> Result<(usize, f64)> {
                let (mut r, mut ap) = (b.try_clone()?, b.try_clone()?);
                #[boundary(constant(0.0))]
                let mut p = b.try_clone()?;
                let mut rr = 0.0;
                forall i in r { rr += r * r; }
                for iteration in 1..=limits.most {
                    let mut pap = 0.0;
                    forall i in x {
                        ap = -d2::<2>(p, i);
                        pap += p * ap;
                    }
                    $($rust;)?
                    let (alpha, mut next) = (rr / pap, 0.0);
                    forall i in x {
                        x += alpha * p;
                        r -= alpha * ap;
                        next += r * r;
                    }
                    $($rust;)?
                    if next.sqrt() < limits.tolerance {
                        return Ok((iteration, next));
                    }
                    let beta = next / rr;
                    forall i in x { p = r + beta * p; }
                    rr = next;
                }
                Ok((0, rr))
            }
        }
    };
}

solver!(solve);
solver!(solve_in_rust, std::hint::black_box(()));

fn source(device: &Device, cells: usize) -> Result<Grid<f64, 1>> {
    Grid::from_fn(device, [cells], |[i]| 1.0 + (i * i % 7) as f64)
}

#[test]
fn a_solver_has_the_iterations_and_the_bits_of_the_hosts_loop() {
    on_every_device(|device| {
        for (tolerance, most, iterations) in [(1e-6, usize::MAX, 23), (1e9, 5, 1), (0.0, 9, 0), (1.0, 0, 0)] {
            let [found, expected] = [solve, solve_in_rust].map(|solve| {
                let mut x = Grid::zeros(device, [23])?;
                Ok::<_, Error>((solve(&mut x, &source(device, 23)?, &Limits { tolerance, most })?, x.to_vec()?))
            });
            let expected = expected?;
            assert_eq!((expected.0.0, &found?), (iterations, &expected));
        }
        Ok(())
    });
}

stencil! {
    /// Gives the rounds that it took.
    fn relax<T: Real>(#[boundary(clamp)] u: &mut Grid<T, 1>, tolerance: T) -> Result<u64> {
        let (mut change, mut rounds) = (T::of(1.0), 0);
        while change > tolerance {
            change = T::of(0.0);
            forall i in u {
                let step = 0.0078125 * d2::<2>(u, i);
                change = change.max(step.abs());
                u += step;
            }
            rounds += 1;
        }
        Ok(rounds)
    }

    fn advance(#[boundary(periodic)] u: &mut Grid<f32, 1>, end: f32) -> Result<(f32, usize)> {
        let (mut time, mut steps) = (0.0, 0);
        loop {
            let mut fastest = 0.0_f32;
            forall i in u { fastest = fastest.max(u.abs()); }
            let dt = (0.5 / fastest).min(end - time);
            forall i in u { u -= dt * u * (u - u[i - 1]); }
            (time, steps) = (time + dt, steps + 1);
            if time >= end {
                break;
            }
        }
        Ok((time, steps))
    }

    fn normalise(u: &mut Grid<f64, 1>) -> Result<f64> {
        let mut sum = 0.0;
        forall i in u { sum += u; }
        let mean = sum / u.shape()[0] as f64;
        let mut top: f64 = 0.0;
        forall i in u { top = top.max((u - mean).abs()); }
        forall i in u { u = (u - mean) / top; }
        Ok(mean + top)
    }

    /// It reads outside `u` once `k` is 3, unless it has ended by then.
    fn runs_off(u: &mut Grid<i32, 1>, limit: i32) -> Result<i64> {
        for k in 0..100_i64 {
            let mut sum = 0;
            u[k] += 1;
            forall i in u { sum += u; }
            if sum == limit {
                return Ok(k);
            }
        }
        Ok(-1)
    }

    fn fills_to_its_count(u: &mut Grid<i32, 1>) -> Result<()> {
        for _ in 0..2 {
            let mut count: i64 = 1;
            forall i in u { if u > 0 { count += 1; } }
            forall i in 0..count { u[i] += 1; }
        }
        Ok(())
    }
}

#[test]
fn a_long_solve_waits_a_few_dozen_times() -> Result<()> {
    let device = Device::open("emulator")?;
    let (mut x, b) = (Grid::zeros(&device, [4])?, source(&device, 4)?);
    // It reaches NaN, which is below nothing.
    let ((iterations, _), waits) = with_waits(&device, || solve(&mut x, &b, &Limits { tolerance: 0.0, most: 2000 }))?;
    assert!(iterations == 0 && waits <= 36, "{waits} waits");
    let mut u = line(&device, &[0.0, 1.0_f64])?;
    let (rounds, waits) = with_waits(&device, || relax(&mut u, 1e-16))?;
    assert!(rounds > 2000 && waits <= 36, "{waits} waits in {rounds} rounds");
    Ok(())
}

#[test]
fn a_while_ends_where_rust_would_end_it() {
    let (mut plain, mut change, mut rounds) = ([0.0, 1.0_f32], 1.0, 0);
    while change > 0.004 {
        change = 0.0078125 * (plain[1] - plain[0]);
        (plain, rounds) = ([plain[0] + change, plain[1] - change], rounds + 1);
    }
    on_every_device(|device| {
        // The second time, the host expects as many rounds again.
        for _ in 0..2 {
            let mut u = line(device, &[0.0, 1.0_f32])?;
            assert_eq!(relax(&mut u, 0.004)?, rounds);
            assert!((u.get([0])? - plain[0]).abs() < 1e-6);
            assert_eq!(relax(&mut u, 2.0)?, 0);
        }
        Ok(())
    });
}

#[test]
fn a_time_step_follows_from_a_total() {
    on_every_device(|device| {
        let mut u = line(device, &[2.0, 2.0, 2.0])?;
        assert_eq!(advance(&mut u, 10.1)?, (10.1, 41));
        Ok(())
    });
}

#[test]
fn statements_in_a_row_use_totals_without_a_wait() -> Result<()> {
    on_every_device(|device| {
        let mut u = line(device, &[1.0, 2.0, 9.0, 4.0])?;
        assert_eq!((normalise(&mut u)?, u.to_vec()?), (9.0, vec![-0.6, -0.4, 1.0, 0.0]));
        Ok(())
    });
    let device = Device::open("emulator")?;
    let mut u = line(&device, &[1.0, 2.0])?;
    // One for each number that Rust takes back, and one at the end.
    assert_eq!(with_waits(&device, || normalise(&mut u))?.1, 4);
    Ok(())
}

#[test]
fn an_error_past_the_end_of_a_loop_is_none() {
    on_every_device(|device| {
        let mut u = line(device, &[0; 3])?;
        assert_eq!((runs_off(&mut u, 2)?, u.to_vec()?), (1, vec![1, 1, 0]));
        assert!(matches!(runs_off(&mut u, 0), Err(Error::OutOfBounds(_))));
        assert_eq!(u.to_vec()?, [2, 2, 1]);
        drop(u);
        assert_eq!(device.memory_in_use(), 0);
        Ok(())
    });
}

#[test]
fn a_region_may_follow_from_a_total() {
    on_every_device(|device| {
        let mut u = line(device, &[0, 0, 0, 5])?;
        fills_to_its_count(&mut u)?;
        assert_eq!(u.to_vec()?, [2, 2, 1, 6]);
        Ok(())
    });
}

#[test]
fn a_solver_can_be_stopped_between_its_iterations() {
    on_every_device(|device| {
        let (mut u, mut seen) = (line(device, &[0.0, 1.0_f64])?, Vec::new());
        let watch = |progress: Progress<'_>| {
            seen.push((progress.steps_done(), progress.steps()));
            if progress.steps_done() >= 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let Err(Error::Stopped { steps, .. }) = Progress::watch(Duration::ZERO, watch, || relax(&mut u, 0.0)) else {
            panic!("it went on")
        };
        assert_eq!((steps, seen), (3, vec![(1, None), (2, None), (3, None)]));
        assert_eq!(u.get([0])?, 0.5 * (1.0 - (63.0_f64 / 64.0).powi(3)));
        Ok(())
    });
}
