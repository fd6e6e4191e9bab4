//! The forms of loops, and how many of their steps reach an engine at once.

use super::runs_and_steps;
use crate::language::{line, refusal};
use std::ops::{Range, RangeInclusive};
use stencil_runtime::{Device, Grid, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    /// Each of these appends its counters to the digits of `u`.
    fn backwards(u: &mut Grid<i64, 1>, n: usize) -> Result<()> {
        for t in (1..n).rev() { forall i in u { u = 10 * u + t; } }
        Ok(())
    }

    fn strided(u: &mut Grid<i64, 1>, n: i32, by: usize) -> Result<()> {
        for t in (1..n).step_by(by).rev() { forall i in u { u = 10 * u + t as i64; } }
        Ok(())
    }

    fn over(u: &mut Grid<i64, 1>, steps: Range<usize>) -> Result<()> {
        for t in steps { forall i in u { u = 10 * u + t; } }
        Ok(())
    }

    fn through(u: &mut Grid<i64, 1>, steps: &RangeInclusive<i64>) -> Result<()> {
        for t in steps.clone().step_by(2) { forall i in u { u = 10 * u + t; } }
        Ok(())
    }

    fn nested(u: &mut Grid<i64, 1>, inner: Range<usize>) -> Result<()> {
        for s in 0..3 {
            for t in (inner.start..inner.end + s).rev() { forall i in u { u = 10 * u + t; } }
        }
        Ok(())
    }

    fn with_snapshots(u: &mut Grid<i64, 1>, kept: &mut Grid<i64, 1>, steps: usize) -> Result<()> {
        for t in 0..steps {
            forall i in u { u += t; }
            if t % 10 == 9 {
                kept[t / 10] = u[0];
            }
        }
        Ok(())
    }

    fn counts_down(u: &mut Grid<i64, 1>, n: usize) -> Result<()> {
        for t in (0..n).rev() { u[t - 1] += 1; }
        Ok(())
    }

    fn until(u: &mut Grid<i64, 1>, end: f64) -> Result<f64> {
        let mut time = 0.0;
        while time < end {
            forall i in u { u += 1; }
            time += 0.25;
        }
        Ok(time)
    }
}

/// What a program makes of one zero, and the runs and steps of its segments.
fn digits(device: &Device, program: impl FnOnce(&mut Grid<i64, 1>) -> Result<()>) -> Result<(i64, Vec<[u64; 2]>)> {
    let mut u = line(device, &[0])?;
    let runs = runs_and_steps(|| program(&mut u))?;
    Ok((u.get([0])?, runs))
}

#[test]
fn any_range_makes_a_time_loop() {
    on_every_device(|device| {
        assert_eq!(digits(device, |u| backwards(u, 5))?, (4321, vec![[1, 4]]));
        assert_eq!(digits(device, |u| backwards(u, 0))?, (0, vec![]));
        assert_eq!(digits(device, |u| strided(u, 9, 3))?, (741, vec![[1, 3]]));
        assert_eq!(digits(device, |u| strided(u, 9, usize::MAX))?, (1, vec![[1, 1]]));
        assert_eq!(digits(device, |u| over(u, 2..5))?, (234, vec![[1, 3]]));
        assert_eq!(digits(device, |u| through(u, &(3..=7)))?, (357, vec![[1, 3]]));
        assert_eq!(digits(device, |u| nested(u, 1..2))?.0, 121_321);
        Ok(())
    });
}

#[test]
fn the_steps_between_two_branches_run_as_one() {
    on_every_device(|device| {
        let mut kept = line(device, &[0; 3])?;
        assert_eq!(digits(device, |u| with_snapshots(u, &mut kept, 35))?, (595, vec![[4, 35], [3, 3]]));
        assert_eq!(kept.to_vec()?, [45, 190, 435]);
        assert_eq!(digits(device, |u| until(u, 2.1).map(|time| assert_eq!(time, 2.25)))?, (9, vec![[1, 9]]));
        Ok(())
    });
}

#[test]
fn an_error_gives_the_users_counter() -> Result<()> {
    let mut u = line(&Device::open("cpu")?, &[0; 4])?;
    assert!(refusal(counts_down(&mut u, 5)).contains("when the loop's counter is 0: `u` is written at index -1"));
    assert!(refusal(strided(&mut u, 3, 0)).contains("the step of `step_by` is zero"));
    assert_eq!(u.to_vec()?, [0; 4]);
    Ok(())
}
