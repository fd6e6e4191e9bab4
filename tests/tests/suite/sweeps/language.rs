//! What a sweep means, against known values, on every device.

use crate::language::line;
use stencil_runtime::{Device, Error, Grid, Points, Real, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    fn sum_both_ways(u: &mut Grid<i32, 1>, v: &mut Grid<i32, 1>) -> Result<()> {
        let [n] = u.shape();
        sweep i in 1..n { u += u[i - 1]; }
        sweep i in (0..n - 1).rev() { v += v[i + 1]; }
        Ok(())
    }

    #[point]
    fn behind(f: Field<f64>, x: Axis) -> f64 { f.shift(x, -1) }

    fn shift_in_every_way<T: Real>(u: &mut Grid<f64, 1>, v: &mut Grid<T, 1>, c: &Grid<f64, 1>) -> Result<()> {
        sweep i in u.interior(1) {
            let twice = 2.0 * c;
            u = behind(u, i) + twice[i + 1];
            v += 0.5 * laplace::<2>(v);
        }
        Ok(())
    }

    fn read_own_write(#[boundary(odd_reflect(10))] u: &mut Grid<i32, 1>, v: &mut Grid<i32, 1>) -> Result<()> {
        sweep i in u {
            let old = u;
            u += 1;
            v = 100 * old + u[i - 1];
        }
        Ok(())
    }

    fn relax(u: &mut Grid<f64, 2>, rows: &mut Grid<f64, 1>) -> Result<(f64, usize)> {
        let (mut change, mut count): (f64, usize) = (0.0, 0);
        sweep (i, j) in u.interior(1) {
            let step = u[i - 1, j] + u[i, j - 1];
            u += step;
            change = change.max(step);
            if u > 2.5 { rows[i] += u; }
        }
        sweep (i, j) in u { count += (u > 1.0) as usize; }
        Ok((change, count))
    }

    fn read_before_sweeping(u: &mut Grid<i32, 1>, v: &mut Grid<i32, 1>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            let second = u[1];
            sweep i in 1..4 { u = u[i - 1] + second; }
            swap(u, v);
        }
        Ok(())
    }

    fn along_each_row(f: &mut Grid<[i32; 2], 2>, #[boundary(clamp)] table: &Grid<i32, 1>, rows: usize) -> Result<()> {
        for t in 0..rows {
            sweep j in 1..3 { f[t, j] = [f[t, j - 1][1], table[f[t, j - 1][0] + t as i32]]; }
        }
        Ok(())
    }

    fn accumulate_at_points(trace: &mut Grid<f64, 1>, u: &Grid<f64, 1>, at: &Points<1>) -> Result<()> {
        sweep s in at { trace[s + 1] = trace[s] + u[at[s]]; }
        Ok(())
    }

    fn count_paths(#[boundary(constant(0))] u: &mut Grid<u32, 4>) -> Result<()> {
        sweep (i, j, k, l) in u { u += u[i - 1, j, k, l] + u[i, j - 1, k, l] + u[i, j, k - 1, l] + u[i, j, k, l - 1]; }
        Ok(())
    }

    fn reach_far(u: &mut Grid<i32, 2>, steps: usize) -> Result<()> {
        let [n, m] = u.shape();
        for _ in 0..steps {
            sweep (i, j) in (1..n, 1..m - 40) { u += u[i - 1, j + 40] + u[i, j - 1]; }
        }
        Ok(())
    }

    fn write_ahead(u: &mut Grid<i32, 2>) -> Result<()> {
        sweep (i, j) in (0..2, 0..2) { u[i + 2, j + 2] = u[i + 1, j + 2] + u[i + 2, j + 1]; }
        Ok(())
    }

    fn many_grids(f: &mut Grid<[i32; 24], 2>) -> Result<()> {
        sweep (i, j) in f.interior(1) { f += f[i - 1, j] + f[i, j - 1]; }
        Ok(())
    }

    fn fill_then_sweep(u: &mut Grid<i32, 1>, end: usize) -> Result<()> {
        forall i in u { u = 7; }
        sweep i in 0..end { u[i + 1] = u + 1; }
        Ok(())
    }
}

#[test]
fn each_point_sees_the_earlier_ones() {
    on_every_device(|device| {
        let (mut u, mut v) = (line(device, &[1, 2, 3, 4])?, line(device, &[1, 2, 3, 4])?);
        sum_both_ways(&mut u, &mut v)?;
        assert_eq!((u.to_vec()?, v.to_vec()?), (vec![1, 3, 6, 10], vec![10, 9, 7, 4]));
        sum_both_ways(&mut line(device, &[])?, &mut line(device, &[])?)
    });
}

#[test]
fn fields_differences_and_lets_of_other_grids_are_shifted() {
    on_every_device(|device| {
        let (mut u, mut v) = (line(device, &[1.0; 4])?, line(device, &[8.0_f32, 0.0, 0.0, 2.0])?);
        shift_in_every_way(&mut u, &mut v, &line(device, &[0.0, 1.0, 2.0, 3.0])?)?;
        assert_eq!((u.to_vec()?, v.to_vec()?), (vec![1.0, 5.0, 11.0, 1.0], vec![8.0, 4.0, 3.0, 2.0]));
        Ok(())
    });
}

#[test]
fn a_rule_applies_to_what_the_same_point_has_just_written() {
    on_every_device(|device| {
        let (mut u, mut v) = (line(device, &[1, 5])?, line(device, &[0, 0])?);
        read_own_write(&mut u, &mut v)?;
        assert_eq!(v.to_vec()?, [100 + (20 - 2), 500 + 2]);
        Ok(())
    });
}

#[test]
fn a_sweep_reduces() {
    on_every_device(|device| {
        let (mut u, mut rows) = (Grid::from_fn(device, [4, 4], |_| 1.0)?, line(device, &[0.5; 4])?);
        // The interior becomes 3 5, 5 11.
        assert_eq!(relax(&mut u, &mut rows)?, (10.0, 4));
        assert_eq!(rows.to_vec()?, [0.5, 8.5, 16.5, 0.5]);
        Ok(())
    });
}

#[test]
fn a_let_before_a_sweep_keeps_its_value() {
    on_every_device(|device| {
        let (mut u, mut v) = (line(device, &[1, 2, 0, 0])?, line(device, &[0, 10, 0, 0])?);
        read_before_sweeping(&mut u, &mut v, 3)?;
        assert_eq!((u.to_vec()?, v.to_vec()?), (vec![0, 10, 20, 30], vec![1, 4, 7, 10]));
        Ok(())
    });
}

#[test]
fn host_subscripts_components_gathers_and_points_work() {
    on_every_device(|device| {
        let mut f = Grid::from_fn(device, [2, 3], |_| [0, 1])?;
        along_each_row(&mut f, &line(device, &[5, 6, 7])?, 2)?;
        assert_eq!(f.to_vec()?, [[0, 1], [1, 5], [5, 6], [0, 1], [1, 6], [6, 7]]);

        let (mut trace, at) = (line(device, &[1.0; 3])?, Points::from_vec(device, vec![[0.5], [1.0]])?);
        accumulate_at_points(&mut trace, &line(device, &[2.0, 4.0])?, &at)?;
        assert_eq!(trace.to_vec()?, [1.0, 4.0, 8.0]);
        Ok(())
    });
}

#[test]
fn four_axes_are_swept() {
    on_every_device(|device| {
        let mut u = Grid::from_fn(device, [3, 2, 3, 4], |index| u32::from(index == [0; 4]))?;
        count_paths(&mut u)?;
        // 8! / (2! 1! 2! 3!)
        assert_eq!(u.get([2, 1, 2, 3])?, 1680);
        Ok(())
    });
}

#[test]
fn a_read_may_reach_far() {
    let mut wanted = [[1_i32; 90]; 5];
    for (i, j) in (0..2).flat_map(|_| (1..5).flat_map(|i| (1..50).map(move |j| (i, j)))) {
        wanted[i][j] = wanted[i][j].wrapping_add(wanted[i - 1][j + 40]).wrapping_add(wanted[i][j - 1]);
    }
    on_every_device(|device| {
        let mut u = Grid::from_fn(device, [5, 90], |_| 1)?;
        reach_far(&mut u, 2)?;
        assert_eq!(u.to_vec()?, wanted.as_flattened());
        Ok(())
    });
}

#[test]
fn the_point_itself_need_not_be_used() {
    on_every_device(|device| {
        let mut u = Grid::from_fn(device, [4, 4], |_| 1)?;
        write_ahead(&mut u)?;
        assert_eq!(u.get([3, 3])?, 6);
        Ok(())
    });
}

#[test]
fn more_grids_are_swept_than_a_kernel_stages_or_has_parameters_for() -> Result<()> {
    let opencl = stencil_runtime::testing::emulator(stencil_runtime::testing::kernel::Dialect::OpenCl, |_| {});
    for device in [Device::open("cpu")?, opencl] {
        let mut f = Grid::from_fn(&device, [4, 4], |_| std::array::from_fn(|q| q as i32))?;
        many_grids(&mut f)?;
        assert_eq!(f.get([2, 2])?, std::array::from_fn(|q| 11 * q as i32));
    }
    Ok(())
}

#[test]
fn a_write_outside_is_refused_before_the_segment_writes() {
    on_every_device(|device| {
        let mut u = line(device, &[0; 3])?;
        let error = fill_then_sweep(&mut u, 3).unwrap_err();
        assert!(matches!(&error, Error::OutOfBounds(text) if text.contains("`u` is written at index 3")), "{error}");
        assert_eq!(u.to_vec()?, [0; 3]);
        fill_then_sweep(&mut u, 2)?;
        assert_eq!(u.to_vec()?, [7, 8, 9]);
        Ok(())
    });
}
