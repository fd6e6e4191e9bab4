//! Reductions to the host's variables, and along some axes of a loop.

use super::{line, refusal, spelled};
use stencil_runtime::{Grid, Report, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    fn reduce_repeatedly(u: &mut Grid<i32, 2>, rows: &mut Grid<i32, 1>, mut total: i32) -> Result<i32> {
        forall (i, j) in u {
            if u % 2 == 0 { total += u; } else { total -= 1; }
            u += 1;
            total = total.min(u + 1_000_000);
            total += 2;
            rows[i] += u;
            rows[i + 1] -= 1;
        }
        Ok(total)
    }

    fn read_between_totals(u: &mut Grid<i32, 1>, total: &mut Grid<i32, 1>) -> Result<()> {
        for _ in 0..1 {
            forall i in u { total[0] += u; }
            let half = total[0];
            forall i in u { total[0] += u; }
            forall i in u { u = half; }
        }
        Ok(())
    }

    fn statistics(u: &Grid<f64, 1>, mut total: f64) -> Result<[f64; 3]> {
        let (mut top, mut low) = (f64::NEG_INFINITY, f64::INFINITY);
        forall i in u {
            total += u;
            top = top.max(u);
            low = u.min(low);
        }
        Ok([total, top, low])
    }

    fn masked(u: &Grid<i32, 1>, debt: &mut u32) -> Result<(usize, i32, [i32; 2])> {
        let mut count: usize = 100;
        let mut top = i32::MIN;
        let mut moments = [0, 0];
        forall i in u {
            if u < 0 {
                count += 1;
                top = top.max(u);
            } else {
                *debt -= u as u32;
            }
            moments += [u, u * u];
            moments[0] -= 1;
        }
        Ok((count, top, moments))
    }

    fn normalise(u: &mut Grid<f64, 1>) -> Result<()> {
        let mut total = 0.0;
        forall i in u { u += total + 1.0; }
        forall i in u { total += u; }
        forall i in u { u /= total; }
        Ok(())
    }

    fn accumulate(u: &mut Grid<i32, 1>, steps: usize) -> Result<i32> {
        let mut total = 0;
        for _ in 0..steps {
            forall i in u { u *= 2; total += u; }
        }
        Ok(total)
    }

    fn feed_back(u: &mut Grid<i32, 1>) -> Result<i32> {
        let mut total = 0;
        for _ in 0..3 {
            forall i in u { u += total; }
            forall i in u { total += u; }
        }
        Ok(total)
    }

    fn count_then_fill(u: &mut Grid<i32, 1>) -> Result<()> {
        let mut counts = [0_usize; 1];
        forall i in u { counts[0] += (u > 0) as usize; }
        forall i in 0..counts.iter().sum::<usize>() { u = -1; }
        Ok(())
    }

    fn margins(u: &Grid<i32, 2>, rows: &mut Grid<i32, 1>, columns: &mut Grid<[i32; 2], 1>) -> Result<()> {
        forall (i, j) in u { rows[i + 1] += u; }
        forall (i, j) in u {
            columns[j][0] = columns[j][0].max(u);
            if i > 0 { columns[j][1] = columns[j][1].min(u); }
        }
        Ok(())
    }

    fn history(u: &mut Grid<i32, 2>, totals: &mut Grid<i32, 1>, steps: usize) -> Result<()> {
        for t in 0..steps {
            forall (i, j) in u { totals[t] += u; u += 1; }
        }
        Ok(())
    }
}

#[test]
fn a_reduction_starts_from_the_variable_and_keeps_a_nan() {
    on_every_device(|device| {
        assert_eq!(statistics(&line(device, &[-9.0, -2.5, -7.0])?, 100.0)?, [81.5, -2.5, -9.0]);
        assert_eq!(statistics(&line(device, &[])?, 1.0)?, [1.0, f64::NEG_INFINITY, f64::INFINITY]);
        assert_eq!(statistics(&line(device, &[1.0, f64::NAN, 2.0])?, 0.0)?.map(f64::is_nan), [true; 3]);
        Ok(())
    });
}

#[test]
fn conditions_mask_the_terms_of_any_variable() {
    on_every_device(|device| {
        let mut debt = 5;
        assert_eq!(masked(&line(device, &[-4, 3, -2, 5])?, &mut debt)?, (102, -2, [-2, 54]));
        assert_eq!(debt, 5_u32.wrapping_sub(8));
        Ok(())
    });
}

#[test]
fn later_statements_use_a_total() {
    on_every_device(|device| {
        let mut u = line(device, &[0.0, 2.0])?;
        normalise(&mut u)?;
        assert_eq!(u.to_vec()?, [0.25, 0.75]);

        let mut u = line(device, &[0, 1, 0, 1])?;
        count_then_fill(&mut u)?;
        assert_eq!(u.to_vec()?, [-1, -1, 0, 1]);
        Ok(())
    });
}

#[test]
fn a_time_loop_may_reduce_unless_it_uses_the_total() {
    on_every_device(|device| {
        let mut u = line(device, &[1, 2])?;
        let (total, report) = Report::of(|| accumulate(&mut u, 3));
        assert_eq!(total?, 6 + 12 + 24);
        assert_eq!((report.segments()[0].runs(), report.segments()[0].steps()), (1, 3));

        assert_eq!(feed_back(&mut line(device, &[1, 2])?)?, 3 + 9 + 33);
        Ok(())
    });
}

#[test]
fn a_grid_reduces_along_the_indices_that_it_leaves_out() {
    on_every_device(|device| {
        let (mut rows, mut columns) = (line(device, &[1000; 4])?, line(device, &[[21, 11]; 3])?);
        margins(&spelled(device, [3, 3])?, &mut rows, &mut columns)?;
        assert_eq!(rows.to_vec()?, [1000, 1003, 1033, 1063]);
        assert_eq!(columns.to_vec()?, [[21, 10], [21, 11], [22, 11]]);
        Ok(())
    });
}

#[test]
fn each_step_reduces_to_its_own_cell() {
    on_every_device(|device| {
        let (mut u, mut totals) = (spelled(device, [2, 2])?, line(device, &[0; 3])?);
        assert!(refusal(history(&mut u, &mut totals, 4)).contains("`totals`"));
        history(&mut u, &mut totals, 3)?;
        assert_eq!(totals.to_vec()?, [22, 26, 30]);
        Ok(())
    });
}

#[test]
fn reductions_to_one_target_share_their_pass() {
    on_every_device(|device| {
        // The larger grid is shared among the CPU's threads.
        let side = if device.name() == "cpu" { 300 } else { 6 };
        let mut u = Grid::from_fn(device, [side; 2], |[i, _]| i as i32)?;
        let mut rows = Grid::zeros(device, [side + 1])?;
        let (total, report) = Report::of(|| reduce_repeatedly(&mut u, &mut rows, 5));

        let n = side as i32;
        let sum: i32 = (0..n).map(|i| n * if i % 2 == 0 { i } else { -1 }).sum();
        assert_eq!(total?, (5 + sum).min(1_000_001) + 2 * n * n);
        let row = |i: i32| n * (i + 1) * i32::from(i < n) - n * i32::from(i > 0);
        assert_eq!(rows.to_vec()?, (0..=n).map(row).collect::<Vec<_>>());
        assert_eq!(report.segments()[0].kernels().len(), usize::from(device.name() != "reference"), "{report}");

        let (mut u, mut total) = (line(device, &[1, 2])?, line(device, &[0])?);
        read_between_totals(&mut u, &mut total)?;
        assert_eq!((u.to_vec()?, total.to_vec()?), (vec![3, 3], vec![6]));
        Ok(())
    });
}
