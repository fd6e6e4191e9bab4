//! Conditions on indices, counters and host values narrow the checks of reads and writes.

use super::{line, refusal, spelled};
use stencil_runtime::{Grid, Points, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    fn forward(v: &mut Grid<f64, 1>, q: &Grid<f64, 1>, n: usize) -> Result<()> {
        forall k in v { if k < n - 1 { v = q[k + 1] - q; } }
        Ok(())
    }

    fn one_sided(v: &mut Grid<i32, 1>, q: &Grid<i32, 1>) -> Result<()> {
        let [n] = q.shape();
        forall k in v {
            let step = q[k + 1] - q;
            v = if k == 0 { step } else if k == n - 1 { step[k - 1] } else { step + step[k - 1] };
            if k != 0 && q[k - 1] > 1 { v += 100; }
            if !(k + 2 >= n || q < 0) { v += 1000 * q[k + 2]; }
        }
        Ok(())
    }

    fn disc(u: &mut Grid<i32, 2>, radius: f64, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u {
                let (y, x) = (i as f64 - 20.0, j as f64 - 20.0);
                if (x * x + y * y).sqrt() < radius { u = u[i - 1, j] + u[i + 1, j] - u[i, j - 1] + u[i, j + 1]; }
            }
        }
        Ok(())
    }

    fn triangle(out: &mut Grid<i32, 2>, v: &Grid<i32, 1>) -> Result<()> {
        forall (i, j) in out { if j <= i { out = v[i - j]; } }
        Ok(())
    }

    fn short_source(u: &mut Grid<f64, 1>, wavelet: &Grid<f64, 1>, at: &Points<1>, length: usize, steps: usize) -> Result<()> {
        for t in 0..steps {
            forall i in u { if t < length && u >= 0.0 { u += wavelet[t]; } }
            forall s in at { if t < length { u[at[s]] += 10.0 * wavelet[t]; } }
        }
        Ok(())
    }

    fn guarded_writes(
        shifted: &mut Grid<i32, 1>,
        spaced: &mut Grid<i32, 1>,
        sums: &mut Grid<i32, 1>,
        u: &Grid<i32, 1>,
        last: i64,
    ) -> Result<()> {
        forall i in u {
            if i < last { shifted[i + 1] = u; }
            if i > 0 && i < 3 { spaced[5 - 2 * i] += u; }
        }
        for t in 0..4 {
            forall (i, j) in (0..4, 0..4) { if t < 2 && j > 1 { sums[t] += u[i]; } }
            forall (i, j) in (0..4, 0..4) { if j > 1 { sums[j - 2] += 100; } }
        }
        Ok(())
    }

    fn eliminate(x: &mut Grid<i32, 2>) -> Result<()> {
        let [n, m] = x.shape();
        sweep (i, k) in x { if k > 0 { x += x[i, k - 1]; } }
        sweep (i, k) in x {
            if i + 1 < n && k + 1 < m { x[i + 1, k + 1] -= x; }
            if k > 0 { x[i, k - 1] ^= x; }
        }
        Ok(())
    }

    fn optional_points(u: &mut Grid<f64, 1>, seen: &mut Grid<f64, 1>, at: &Points<1>, is_used: bool) -> Result<()> {
        forall s in at { if is_used { u[at[s]] += 1.0; } }
        forall s in at { seen[s] = if is_used { u[at[s]] } else { 5.0 }; }
        Ok(())
    }

    fn divide(u: &mut Grid<i32, 1>, divisor: i32) -> Result<()> {
        forall i in u { if u > 1 && divisor != 0 { u /= divisor; } }
        Ok(())
    }
}

#[test]
fn a_read_is_checked_only_where_its_condition_holds() {
    on_every_device(|device| {
        let (mut v, q) = (Grid::zeros(device, [3])?, line(device, &[1.0, 4.0, 9.0])?);
        forward(&mut v, &q, 3)?;
        assert_eq!(v.to_vec()?, [3.0, 5.0, 0.0]);
        let message = refusal(forward(&mut v, &q, 4));
        assert!(message.contains("`q` is read at index 3 of axis 0"), "{message}");
        assert_eq!(v.to_vec()?, [3.0, 5.0, 0.0]);

        let mut v = Grid::zeros(device, [4])?;
        one_sided(&mut v, &line(device, &[1, 4, 9, 16])?)?;
        assert_eq!(v.to_vec()?, [9003, 16_008, 112, 107]);
        Ok(())
    });
}

#[test]
fn a_guard_may_have_any_shape() {
    let mut expected: Vec<i32> = (0..41 * 41).map(|cell| cell / 41 * 10 + cell % 41).collect();
    for _ in 0..6 {
        let u = expected.clone();
        for cell in (0..u.len()).filter(|cell| (cell / 41).abs_diff(20).pow(2) + (cell % 41).abs_diff(20).pow(2) < 400)
        {
            expected[cell] = u[cell - 41] + u[cell + 41] - u[cell - 1] + u[cell + 1];
        }
    }
    on_every_device(|device| {
        let mut u = spelled(device, [41, 41])?;
        disc(&mut u, 20.0, 6)?;
        assert!(refusal(disc(&mut u, 20.01, 1)).contains("`u` is read at index"));
        assert_eq!(u.to_vec()?, expected);

        let mut out = Grid::zeros(device, [3, 3])?;
        triangle(&mut out, &line(device, &[1, 2, 3])?)?;
        assert_eq!(out.to_vec()?, [1, 0, 0, 2, 1, 0, 3, 2, 1]);
        assert!(refusal(triangle(&mut out, &line(device, &[1, 2])?)).contains("`v` is read at index 2"));
        Ok(())
    });
}

#[test]
fn a_condition_on_the_counter_guards_each_step() {
    on_every_device(|device| {
        let (mut u, wavelet) = (Grid::zeros(device, [2])?, line(device, &[1.0, 2.0])?);
        let at = Points::from_vec(device, vec![[1.0]])?;
        short_source(&mut u, &wavelet, &at, 2, 5)?;
        let message = refusal(short_source(&mut u, &wavelet, &at, 3, 5));
        assert!(message.contains("counter is 2: `wavelet` is read at index 2"), "{message}");
        short_source(&mut u, &Grid::zeros(device, [0])?, &at, 0, 5)?;
        assert_eq!(u.to_vec()?, [3.0, 33.0]);
        Ok(())
    });
}

#[test]
fn a_write_is_checked_only_where_it_is_made() {
    on_every_device(|device| {
        let (mut shifted, mut spaced) = (Grid::zeros(device, [4])?, Grid::zeros(device, [4])?);
        let (mut sums, u) = (Grid::zeros(device, [2])?, line(device, &[1, 2, 3, 4])?);
        guarded_writes(&mut shifted, &mut spaced, &mut sums, &u, 3)?;
        let message = refusal(guarded_writes(&mut shifted, &mut spaced, &mut sums, &u, 4));
        assert!(message.contains("`shifted` is written at index 4 of axis 0"), "{message}");
        assert_eq!([shifted.to_vec()?, spaced.to_vec()?], [[0, 1, 2, 3], [0, 3, 0, 2]]);
        assert_eq!(sums.to_vec()?, [1620, 1620]);
        Ok(())
    });
}

#[test]
fn guards_hold_in_sweeps() {
    for [n, m] in [[1, 1], [3, 4], [37, 70]] {
        let mut x: Vec<i32> = (0..n * m).map(|cell| (cell / m * 10 + cell % m) as i32).collect();
        (0..n * m).filter(|cell| cell % m > 0).for_each(|cell| x[cell] += x[cell - 1]);
        for cell in 0..n * m {
            if cell / m + 1 < n && cell % m + 1 < m {
                x[cell + m + 1] = x[cell + m + 1].wrapping_sub(x[cell]);
            }
            if cell % m > 0 {
                x[cell - 1] ^= x[cell];
            }
        }
        on_every_device(|device| {
            let mut grid = spelled(device, [n, m])?;
            eliminate(&mut grid)?;
            assert_eq!(grid.to_vec()?, x);
            Ok(())
        });
    }
}

#[test]
fn a_host_condition_beside_one_on_cells_guards_a_divisor() {
    on_every_device(|device| {
        let mut u = line(device, &[1, 6])?;
        divide(&mut u, 0)?;
        divide(&mut u, 2)?;
        assert_eq!(u.to_vec()?, [1, 3]);
        Ok(())
    });
}

#[test]
fn points_that_a_host_condition_turns_off_may_lie_anywhere() {
    on_every_device(|device| {
        let (mut u, mut seen) = (line(device, &[1.0; 8])?, Grid::zeros(device, [2])?);
        let at = Points::from_vec(device, vec![[-3.5], [1e9]])?;
        optional_points(&mut u, &mut seen, &at, false)?;
        assert!(refusal(optional_points(&mut u, &mut seen, &at, true)).contains("`at` reaches from -3.5"));
        assert_eq!((u.to_vec()?, seen.to_vec()?), (vec![1.0; 8], vec![5.0; 2]));
        Ok(())
    });
}
