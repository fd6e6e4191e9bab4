//! Regions with `.step_by`.

use super::{line, refusal, spelled};
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    fn fill_gaps(u: &mut Grid<f64, 1>) -> Result<()> {
        let [n] = u.shape();
        forall i in (1..n - 1).step_by(2) { u[i] = 0.5 * (u[i - 1] + u[i + 1]); }
        Ok(())
    }

    fn mark(u: &mut Grid<i32, 2>, start: i64, end: i64, step: usize) -> Result<i64> {
        let mut sum = 0;
        forall (i, j) in ((start..end).step_by(step), (0..=3).step_by(3)) {
            u += 1000;
            sum += i;
        }
        Ok(sum)
    }

    fn chain(u: &mut Grid<i32, 1>, is_from_the_end: bool) -> Result<()> {
        if is_from_the_end {
            sweep i in (0..6).rev().step_by(2) { u += u[i + 2]; }
        } else {
            sweep i in (0..6).step_by(2).rev() { u += u[i + 2]; }
        }
        Ok(())
    }

    fn sometimes(u: &mut Grid<i32, 1>) -> Result<()> {
        for t in 0..4 {
            let last = if t > 1 {
                forall i in (0..3).step_by(2) { u += 1; }
                1
            } else {
                0
            };
            u[1] += 10 * last;
        }
        Ok(())
    }

    fn red_black(u: &mut Grid<f64, 1>, steps: usize) -> Result<()> {
        let [n] = u.shape();
        for _ in 0..steps {
            for first in 1..3 {
                forall i in (first..n - 1).step_by(2) {
                    let left = u[i - 1];
                    if left >= 0.0 { u = 0.5 * (left + left[i + 2]); } else { u = 0.0; }
                }
            }
        }
        Ok(())
    }
}

#[test]
fn only_every_other_cell_is_written() {
    on_every_device(|device| {
        let mut u = line(device, &[2.0, 0.0, 4.0, 0.0, 10.0])?;
        fill_gaps(&mut u)?;
        assert_eq!(u.to_vec()?, [2.0, 3.0, 4.0, 7.0, 10.0]);
        Ok(())
    });
}

#[test]
fn the_indices_are_rusts_and_only_they_are_checked() {
    on_every_device(|device| {
        for (start, end, step) in [(0, 7, 1), (1, 7, 2), (0, 9, 3), (2, 100, 99), (3, 3, 2), (5, -4, 3)] {
            let (mut u, rows) = (spelled(device, [7, 5])?, Vec::from_iter((start..end).step_by(step)));
            assert_eq!(mark(&mut u, start, end, step)?, 2 * rows.iter().sum::<i64>());
            let is_marked = |i: usize, j: usize| rows.contains(&(i as i64)) && j.is_multiple_of(3);
            let expected =
                Grid::from_fn(device, [7, 5], |[i, j]| (10 * i + j) as i32 + 1000 * i32::from(is_marked(i, j)))?;
            assert_eq!(u.to_vec()?, expected.to_vec()?, "{start}..{end} by {step}");
        }
        let mut u = spelled(device, [7, 5])?;
        assert!(refusal(mark(&mut u, 0, 7, 0).map(drop)).contains("must be positive"));
        assert!(refusal(mark(&mut u, 0, 9, 4).map(drop)).contains("`u`"));
        Ok(())
    });
}

#[test]
fn a_reversed_range_steps_from_its_end() {
    on_every_device(|device| {
        for (is_from_the_end, expected) in [(true, [1, 4, 1, 3, 1, 2, 1, 1]), (false, [4, 1, 3, 1, 2, 1, 1, 1])] {
            let mut u = line(device, &[1; 8])?;
            chain(&mut u, is_from_the_end)?;
            assert_eq!(u.to_vec()?, expected);
        }
        Ok(())
    });
}

#[test]
fn a_condition_around_the_loop_still_holds() {
    on_every_device(|device| {
        let mut u = line(device, &[0; 3])?;
        sometimes(&mut u)?;
        assert_eq!(u.to_vec()?, [2, 20, 2]);
        Ok(())
    });
}

#[test]
fn neighbours_are_still_one_cell_away() {
    let start: [f64; 40] = std::array::from_fn(|i| (i * i % 7) as f64);
    let mut expected = start;
    for i in (0..6).flat_map(|_| [1, 2]).flat_map(|first| (first..39).step_by(2)) {
        expected[i] = 0.5 * (expected[i - 1] + expected[i + 1]);
    }
    on_every_device(|device| {
        let mut u = line(device, &start)?;
        red_black(&mut u, 6)?;
        assert_eq!(u.to_vec()?, expected);
        Ok(())
    });
}
