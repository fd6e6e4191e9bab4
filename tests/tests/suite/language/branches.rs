//! No branch of an `if` sees another's writes.

use super::line;
use stencil_runtime::{Grid, Points, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    fn upwind(#[boundary(periodic)] u: &mut Grid<f64, 1>, c: &Grid<f64, 1>) -> Result<()> {
        forall i in u {
            if c > 0.0 { u = u[i - 1]; } else { u = u[i + 1]; }
        }
        Ok(())
    }

    fn three_ways(
        #[boundary(periodic)] u: &mut Grid<i32, 1>,
        v: &mut Grid<i32, 1>,
        c: &Grid<i32, 1>,
        steps: usize,
    ) -> Result<()> {
        for _ in 0..steps {
            forall i in u {
                if c == 0 {
                    u = u[i - 1] + 1;
                    u += 2 * u[i + 1];
                } else if c == 1 {
                    v = u[i + 1] - u[i - 1];
                } else {
                    u = u[i + 1] - v;
                    v += u[i - 1];
                    u ^= u[i + 2];
                }
            }
        }
        Ok(())
    }

    fn spread_or_sample(u: &mut Grid<f64, 1>, seen: &mut Grid<f64, 1>, at: &Points<1>) -> Result<()> {
        forall s in at {
            if s == 0 { u[at[s]] += 8.0; } else { seen[s] = u[at[s]]; u[at[s]] += 100.0; }
        }
        Ok(())
    }

    fn hand_on(u: &mut Grid<f64, 1>, c: &Grid<f64, 1>) -> Result<()> {
        forall i in c.interior(1) {
            if c > 0.0 { u[i + 1] += u[i]; } else { u[i - 1] += u[i]; }
        }
        Ok(())
    }
}

#[test]
fn both_branches_read_the_grid_as_it_was_at_the_if() {
    on_every_device(|device| {
        let mut u = line(device, &[1.0, 2.0, 3.0, 4.0])?;
        upwind(&mut u, &line(device, &[-1.0, -1.0, 1.0, 1.0])?)?;
        assert_eq!(u.to_vec()?, [2.0, 3.0, 2.0, 3.0]);
        Ok(())
    });
}

#[test]
fn a_branch_sees_its_own_writes() {
    const CELLS: usize = 67;
    let c: Vec<i32> = (0..CELLS as i32).map(|i| i * i / 5 % 3).collect();
    let start: Vec<i32> = (0..CELLS as i32).map(|i| i * 7 % 11).collect();
    let at = |grid: &[i32], i: usize, by: isize| grid[(i + CELLS).wrapping_add_signed(by) % CELLS];
    let within = |branch: i32, old: &[i32], new: &dyn Fn(usize) -> i32| -> Vec<i32> {
        (0..CELLS).map(|i| if c[i] == branch { new(i) } else { old[i] }).collect()
    };
    let (mut u, mut v) = (start.clone(), start.clone());
    for _ in 0..5 {
        let first = within(0, &u, &|i| at(&u, i, -1) + 1);
        let first = within(0, &first, &|i| first[i] + 2 * at(&first, i, 1));
        let last = within(2, &u, &|i| at(&u, i, 1) - v[i]);
        v = within(1, &within(2, &v, &|i| v[i] + at(&last, i, -1)), &|i| at(&u, i, 1) - at(&u, i, -1));
        u = within(2, &first, &|i| last[i] ^ at(&last, i, 2));
    }
    on_every_device(|device| {
        let (mut got_u, mut got_v) = (line(device, &start)?, line(device, &start)?);
        three_ways(&mut got_u, &mut got_v, &line(device, &c)?, 5)?;
        assert_eq!((got_u.to_vec()?, got_v.to_vec()?), (u.clone(), v.clone()));
        Ok(())
    });
}

#[test]
fn what_two_branches_add_to_one_cell_both_counts() {
    on_every_device(|device| {
        let mut u = line(device, &[1.0, 10.0, 100.0, 1000.0, 0.0])?;
        hand_on(&mut u, &line(device, &[0.0, 1.0, -1.0, -1.0, 0.0])?)?;
        assert_eq!(u.to_vec()?, [1.0, 110.0, 1110.0, 1000.0, 0.0]);
        Ok(())
    });
}

#[test]
fn a_branch_does_not_see_what_another_spreads() {
    on_every_device(|device| {
        let (mut u, mut seen) = (line(device, &[1.0, 2.0])?, Grid::zeros(device, [2])?);
        spread_or_sample(&mut u, &mut seen, &Points::from_vec(device, vec![[1.0]; 2])?)?;
        assert_eq!((u.to_vec()?, seen.to_vec()?), (vec![1.0, 110.0], vec![0.0, 2.0]));
        Ok(())
    });
}
