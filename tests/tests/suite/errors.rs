//! A mistake in a call gives an error that says what it is, and leaves the grids unchanged.

use stencil_runtime::{Device, Error, Grid, Points, Result, stencil};
use stencil_tests::devices;

stencil! {
    fn scale(u: &mut Grid<i32, 1>, c: &Grid<i32, 1>) -> Result<()> {
        forall i in u { u += 1; u *= c; }
        Ok(())
    }

    fn exchange(u: &mut Grid<i32, 1>, v: &mut Grid<i32, 1>) -> Result<()> {
        swap(u, v);
        Ok(())
    }

    fn shift(u: &mut Grid<i32, 1>, start: i64, end: usize) -> Result<()> {
        forall i in u { u += 1; }
        forall i in start..end { u = u[i + 1]; }
        Ok(())
    }

    fn unweighted(u: &mut Grid<i32, 1>, end: usize) -> Result<()> {
        forall i in 0..end { u = u + 0 * u[i + 1]; }
        Ok(())
    }

    fn mark(u: &mut Grid<i32, 1>, steps: usize) -> Result<()> {
        for t in 0..steps { u[t] = -1; }
        Ok(())
    }

    fn divide(u: &mut Grid<i32, 1>, zero_at: i64, steps: usize) -> Result<()> {
        for t in 0..steps {
            forall i in u { u = (u + 100) / ((t - zero_at) as i32); }
        }
        Ok(())
    }

    fn add_weights(u: &mut Grid<i32, 1>, weights: [i32; 2], steps: usize) -> Result<()> {
        for t in 0..steps {
            forall i in u { u += weights[t]; }
        }
        Ok(())
    }

    fn from_mirror(u: &mut Grid<i32, 1>, #[boundary((mirror, none))] v: &Grid<i32, 1>, at: i64) -> Result<()> {
        u[0] = v[at];
        Ok(())
    }

    fn from_reflect(u: &mut Grid<i32, 1>, #[boundary((none, reflect))] v: &Grid<i32, 1>, at: i64) -> Result<()> {
        u[0] = v[at];
        Ok(())
    }

    fn from_periodic(u: &mut Grid<i32, 1>, #[boundary(periodic)] v: &Grid<i32, 1>, at: i64) -> Result<()> {
        u[0] = v[at];
        Ok(())
    }

    fn from_constant(u: &mut Grid<i32, 1>, #[boundary(constant(9), clamp)] v: &Grid<i32, 2>) -> Result<()> {
        forall i in u { u = v[i, i]; }
        Ok(())
    }

    fn strided(u: &mut Grid<i32, 1>, v: &Grid<i32, 1>, stride: i64, end: i64) -> Result<()> {
        forall i in 0..end { u = v[(stride * i) / 2]; }
        Ok(())
    }

    fn looked_up(u: &mut Grid<i32, 1>, #[boundary(clamp)] table: &Grid<i32, 1>) -> Result<()> {
        forall i in u { u = table[u as i64]; }
        Ok(())
    }

    fn tally(u: &mut Grid<i32, 1>, steps: usize) -> Result<()> {
        for t in 0..steps {
            forall (i, j) in (0..2, 0..5) { u[2 * i + t] += j as i32; }
        }
        Ok(())
    }

    fn sum_indices(start: i64, end: i64) -> Result<i64> {
        let mut sum: i64 = 0;
        forall i in start..end { sum += i; }
        Ok(sum)
    }

    fn sample(u: &mut Grid<i32, 1>, v: &Grid<f32, 1>, at: &Points<1>) -> Result<()> {
        forall r in at { u[r] = v[at[r]] as i32; }
        Ok(())
    }
}

const CELLS: [i32; 4] = [1, 2, 3, 4];

fn four_cells(device: &Device) -> Grid<i32, 1> {
    Grid::from_vec(device, [4], CELLS.to_vec()).unwrap()
}

/// Asserts that on every device `call` is refused with `message`, and leaves its grid unchanged.
#[track_caller]
fn assert_refused(kind: fn(String) -> Error, message: &str, call: impl Fn(&mut Grid<i32, 1>, &Device) -> Result<()>) {
    for device in devices() {
        let mut u = four_cells(&device);
        let error = call(&mut u, &device).unwrap_err();
        assert_eq!(format!("{error:?}"), message);
        assert_eq!(std::mem::discriminant(&error), std::mem::discriminant(&kind(String::new())), "{error}");
        assert_eq!(u.to_vec().unwrap(), CELLS, "{device:?}");
    }
}

#[track_caller]
fn assert_gives(cells: [i32; 4], call: impl Fn(&mut Grid<i32, 1>, &Device) -> Result<()>) {
    for device in devices() {
        let mut u = four_cells(&device);
        call(&mut u, &device).unwrap();
        assert_eq!(u.to_vec().unwrap(), cells, "{device:?}");
    }
}

#[test]
fn a_wrong_shape() {
    let message = "in `scale`: `c` has shape [5], but must have that of `u`, [4]";
    assert_refused(Error::Shape, message, |u, device| scale(u, &Grid::zeros(device, [5])?));
    let message = "in `exchange`: `v` has shape [3], but must have that of `u`, [4]";
    assert_refused(Error::Shape, message, |u, device| exchange(u, &mut Grid::zeros(device, [3])?));
}

#[test]
fn a_read_outside() {
    let outside = "`u` is read at index 4 of axis 0, outside its shape [4], and has no boundary rule on that side";
    assert_refused(Error::OutOfBounds, &format!("in `shift`: {outside}"), |u, _| shift(u, 0, 4));
    assert_refused(Error::OutOfBounds, &format!("in `unweighted`: {outside}"), |u, _| unweighted(u, 4));
    assert_gives([3, 4, 5, 5], |u, _| shift(u, 0, 3));
}

#[test]
fn a_write_outside() {
    let message = "in `shift`: `u` is written at index -1 of axis 0, outside its shape [4]";
    assert_refused(Error::OutOfBounds, message, |u, _| shift(u, -1, 2));
}

#[test]
fn a_write_outside_at_a_later_step() {
    let message = "in `mark`, when the loop's counter is 4: `u` is written at index 4 of axis 0, outside its shape [4]";
    assert_refused(Error::OutOfBounds, message, |u, _| mark(u, 6));
    assert_gives([-1; 4], |u, _| mark(u, 4));
}

#[test]
fn an_empty_region_or_time_loop_checks_nothing() {
    assert_gives([2, 3, 4, 5], |u, _| shift(u, i64::MAX, 90));
    assert_gives(CELLS, |u, _| divide(u, 0, 0));
}

#[test]
fn a_zero_divisor_at_a_later_step() {
    let message = "in `divide`, when the loop's counter is 2: the divisor `((t - zero_at) as i32)` is zero";
    assert_refused(Error::ZeroDivisor, message, |u, _| divide(u, 2, 3));
    assert_gives([-50, -49, -49, -48], |u, _| divide(u, 2, 2));
}

#[test]
fn a_read_outside_a_host_array() {
    let message = "in `add_weights`, when the loop's counter is 2: `weights` is read at 2, but its length is 2";
    assert_refused(Error::OutOfBounds, message, |u, _| add_weights(u, [10, 20], 3));
    assert_gives([31, 32, 33, 34], |u, _| add_weights(u, [10, 20], 2));
}

#[test]
fn a_bounce_past_a_side_without_a_rule() {
    let reason = "of axis 0, outside its shape [4], and its image lies past the other side, which has no rule";
    let message = format!("in `from_mirror`: `v` is read at index -4 {reason}");
    assert_refused(Error::OutOfBounds, &message, |u, device| from_mirror(u, &four_cells(device), -4));
    assert_gives([4, 2, 3, 4], |u, device| from_mirror(u, &four_cells(device), -3));

    let message = format!("in `from_reflect`: `v` is read at index 8 {reason}");
    assert_refused(Error::OutOfBounds, &message, |u, device| from_reflect(u, &four_cells(device), 8));
    assert_gives(CELLS, |u, device| from_reflect(u, &four_cells(device), 7));
}

#[test]
fn a_read_of_an_empty_axis() {
    let message = "in `from_periodic`: `v` is read at index 0 of axis 0, outside its shape [0], \
                   and only `constant` gives a value on an empty axis";
    assert_refused(Error::OutOfBounds, message, |u, device| from_periodic(u, &Grid::zeros(device, [0])?, 0));
    assert_gives([9; 4], |u, device| from_constant(u, &Grid::zeros(device, [0, 0])?));
}

#[test]
fn a_scaled_read_outside() {
    let call = |stride, end| move |u: &mut Grid<i32, 1>, device: &Device| strided(u, &four_cells(device), stride, end);
    assert_gives([1, 2, 4, 4], call(3, 3));
    let outside = "of axis 0, outside its shape [4], and has no boundary rule on that side";
    assert_refused(Error::OutOfBounds, &format!("in `strided`: `v` is read at index 4 {outside}"), call(3, 4));
    assert_refused(Error::OutOfBounds, &format!("in `strided`: `v` is read at index -3 {outside}"), call(-2, 4));
    // The product wraps to zero at both ends of the region, but not between them.
    let message = "in `strided`: `v` of shape [4] is read at a subscript that overflows, \
                   so axis 0 needs a boundary rule on both sides";
    assert_refused(Error::OutOfBounds, message, call(i64::MIN, 3));
}

#[test]
fn a_computed_read_of_an_empty_axis() {
    let message = "in `looked_up`: `table` of shape [0] is read at a subscript that is not affine, \
                   so axis 0 needs a cell, or `constant` on both sides";
    assert_refused(Error::OutOfBounds, message, |u, device| looked_up(u, &Grid::zeros(device, [0])?));
    assert_gives([2, 3, 4, 4], |u, device| looked_up(u, &four_cells(device)));
}

#[test]
fn a_reduction_outside_at_a_later_step() {
    let message =
        "in `tally`, when the loop's counter is 2: `u` is written at index 4 of axis 0, outside its shape [4]";
    assert_refused(Error::OutOfBounds, message, |u, _| tally(u, 3));
    assert_gives([11, 12, 13, 14], |u, _| tally(u, 2));
}

#[test]
fn a_region_too_large_to_reduce_over() {
    assert_eq!(sum_indices(-3, 2).unwrap(), -5);
    let message = format!("in `sum_indices`: the region [0..{}] is too large", i64::MAX);
    assert_refused(Error::Argument, &message, |_, _| sum_indices(0, i64::MAX).map(drop));
}

#[test]
fn a_point_outside() {
    let call = |positions: &'static [[f64; 1]]| {
        move |u: &mut Grid<i32, 1>, device: &Device| {
            let v = Grid::from_vec(device, [2], vec![10.0, 20.0])?;
            sample(u, &v, &Points::from_vec(device, positions.to_vec())?)
        }
    };
    let message = "in `sample`: `at` reaches from 0.5 to 1.25 along axis 0, outside `v` of shape [2]";
    assert_refused(Error::OutOfBounds, message, call(&[[1.25], [0.5]]));
    assert_gives([20, 15, 3, 4], call(&[[1.0], [0.5]]));
    assert_gives(CELLS, call(&[]));
}

#[test]
fn a_bound_too_large_for_an_index() {
    let message = format!("in `shift`: `end` is {}, which does not fit an i64", usize::MAX);
    assert_refused(Error::Argument, &message, |u, _| shift(u, 0, usize::MAX));
}

#[test]
fn grids_on_two_devices() -> Result<()> {
    let mut u = four_cells(&Device::open("cpu")?);
    for (other, ending) in [("reference", ""), ("cpu", " that was opened separately; make both from one `Device`")] {
        let error = scale(&mut u, &four_cells(&Device::open(other)?)).unwrap_err();
        assert!(matches!(error, Error::MixedDevices(_)));
        let message = format!("in `scale`: `u` is on cpu, but `c` is on another device, {other}{ending}");
        assert_eq!(error.to_string(), message);
        assert_eq!(u.to_vec()?, CELLS);
    }
    Ok(())
}

#[test]
fn a_missing_device() {
    for asked in ["abacus", "", "cpu:1", "cuda:99", "opencl:99", "cuda:x"] {
        let error = Device::open(asked).unwrap_err();
        assert!(matches!(&error, Error::NoDevice { name, reason } if name == asked && !reason.is_empty()), "{error}");
    }
    assert!(Device::open("abacus").unwrap_err().to_string().contains("`cpu`"), "it lists the names that would do");
}
