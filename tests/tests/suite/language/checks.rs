//! What the device checks: computed subscripts without a rule, divisors that are cells, and assertions.

use super::{line, refusal};
use stencil_runtime::{Error, Grid, Report, Result, stencil};
use stencil_tests::on_every_device;

const FIRST_LINE: u32 = line!();
stencil! {
    fn look_up(u: &mut Grid<f64, 1>, material: &Grid<i64, 1>, table: &Grid<f64, 1>) -> Result<()> {
        forall i in u {
            u = table[material];
        }
        Ok(())
    }

    fn divide(u: &mut Grid<i32, 1>, d: &Grid<i32, 1>) -> Result<()> {
        forall i in u { u /= d; }
        Ok(())
    }

    #[point]
    fn speed(pressure: f64) -> f64 {
        assert!(pressure >= 0.0, "the pressure is {{negative}}");
        pressure.sqrt()
    }

    fn drain(p: &mut Grid<f64, 1>, c: &mut Grid<f64, 1>, table: &Grid<f64, 1>, steps: usize) -> Result<f64> {
        let mut top: f64 = 0.0;
        for _ in 0..steps {
            forall i in p {
                c = table[(3.0 + p) as i32];
                p -= 1.0;
                top = top.max(speed(p));
            }
        }
        Ok(top)
    }

    fn compare(#[boundary(clamp)] u: &Grid<i32, 2>) -> Result<()> {
        forall (i, j) in u {
            if u != 7 { assert_eq!(u[i, j - 1], u); }
        }
        Ok(())
    }

    fn careful(u: &mut Grid<i32, 1>, keys: &Grid<i32, 1>, table: &Grid<i32, 1>, d: &Grid<i32, 1>) -> Result<()> {
        forall i in u {
            u = if keys >= 0 && keys < 2 && table[keys] > 0 { table[keys] } else { -1 };
            if d != 0 { u += 100 / d + keys.rem_euclid(d); }
        }
        Ok(())
    }

    fn beside(u: &mut Grid<i32, 1>, keys: &Grid<u8, 1>, #[boundary((mirror, none))] table: &Grid<i32, 1>) -> Result<()> {
        forall i in 1..3 {
            let entry = table[keys as i32 - 5];
            u[2 * i] = entry[i - 1];
        }
        Ok(())
    }

    fn chase(u: &mut Grid<i32, 1>, next: &Grid<i32, 1>) -> Result<()> {
        sweep i in u.interior(1) { u = next[u[i - 1]]; }
        Ok(())
    }

    fn conduct(u: &mut Grid<f32, 2>, material: &Grid<u8, 2>, k: &Grid<f32, 1>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) { u += k[material] * laplace::<2>(u); }
        }
        Ok(())
    }
}

fn message(program: &str, line: u32, problem: &str) -> String {
    format!("in `{program}`, line {}: {problem}; the grids may be partly updated", FIRST_LINE + line)
}

#[test]
fn a_computed_subscript_needs_no_rule_and_a_bad_one_is_named() {
    on_every_device(|device| {
        let (mut u, table) = (Grid::zeros(device, [3])?, line(device, &[10.0, 20.0])?);
        look_up(&mut u, &line(device, &[1, 0, 1])?, &table)?;
        assert_eq!(u.to_vec()?, [20.0, 10.0, 20.0]);
        let far = [(i64::MAX, "5368709119 or more"), (i64::MIN, "-3221225472 or less")];
        for (index, text) in [(2, "2"), (-1, "-1"), (u32::MAX.into(), "4294967295")].into_iter().chain(far) {
            let error = look_up(&mut u, &line(device, &[1, index, 1])?, &table).unwrap_err();
            assert!(matches!(error, Error::OutOfBounds(_)));
            let problem = format!("`table` is read at index {text} of axis 0, outside its shape [2]");
            assert_eq!(error.to_string(), message("look_up", 4, &problem));
        }
        let empty = Grid::zeros(device, [0])?;
        assert!(refusal(look_up(&mut u, &line(device, &[0; 3])?, &empty)).contains("index 0 of axis 0"));
        Ok(())
    });
}

#[test]
fn a_divisor_may_be_a_cell() {
    on_every_device(|device| {
        let mut u = line(device, &[7, -7, i32::MIN])?;
        divide(&mut u, &line(device, &[2, 2, -1])?)?;
        assert_eq!(u.to_vec()?, [3, -3, i32::MIN]);
        let error = divide(&mut u, &line(device, &[1, 0, 1])?).unwrap_err();
        assert!(matches!(error, Error::ZeroDivisor(_)));
        assert_eq!(error.to_string(), message("divide", 10, "the divisor `d` is zero"));
        Ok(())
    });
}

#[test]
fn the_first_failure_in_time_is_the_one_that_is_told() {
    on_every_device(|device| {
        let (mut c, table) = (Grid::zeros(device, [2])?, Grid::zeros(device, [9])?);
        assert_eq!(drain(&mut line(device, &[5.0, 2.0])?, &mut c, &table, 2)?, 2.0);
        // From the seventh step on, the earlier line fails too.
        let error = drain(&mut line(device, &[5.0, 2.0])?, &mut c, &table, 20).unwrap_err();
        assert!(matches!(error, Error::Assertion(_)));
        assert_eq!(error.to_string(), message("drain", 16, "the pressure is {negative}"));
        Ok(())
    });
}

#[test]
fn an_assertion_without_a_message_quotes_its_condition() {
    on_every_device(|device| {
        compare(&Grid::from_vec(device, [2, 2], vec![1, 1, 3, 7])?)?;
        let text = refusal(compare(&Grid::from_vec(device, [2, 2], vec![1, 1, 3, 4])?));
        assert_eq!(text, message("compare", 34, "assertion failed: `u[i, j - 1] == u`"));
        Ok(())
    });
}

#[test]
fn a_condition_on_cells_keeps_a_check_from_failing() {
    on_every_device(|device| {
        let (mut u, keys) = (Grid::zeros(device, [4])?, line(device, &[-1, 0, 1, i32::MAX])?);
        careful(&mut u, &keys, &line(device, &[5, -5])?, &line(device, &[4, 0, 0, 0])?)?;
        assert_eq!(u.to_vec()?, [27, 5, -1, -1]);
        Ok(())
    });
}

#[test]
fn a_shifted_value_is_checked_where_it_is_used() {
    on_every_device(|device| {
        let (mut u, table) = (Grid::zeros(device, [5])?, line(device, &[10, 20, 30])?);
        beside(&mut u, &line(device, &[3, 6, 200])?, &table)?;
        assert_eq!(u.to_vec()?, [0, 0, 30, 0, 20]);
        assert!(refusal(beside(&mut u, &line(device, &[2, 6, 5])?, &table)).contains("index -3 of axis 0"));
        assert!(refusal(beside(&mut u, &line(device, &[5, 8, 5])?, &table)).contains("index 3 of axis 0"));
        Ok(())
    });
}

#[test]
fn a_sweep_is_checked_too() {
    on_every_device(|device| {
        let (mut u, next) = (Grid::zeros(device, [4])?, line(device, &[1, 2])?);
        chase(&mut u, &next)?;
        assert_eq!(u.to_vec()?, [0, 1, 2, 0]);
        assert!(refusal(chase(&mut Grid::zeros(device, [5])?, &next)).contains("`next` is read at index 2"));
        Ok(())
    });
}

#[test]
fn a_check_that_no_step_changes_is_made_once_before_the_loop() {
    on_every_device(|device| {
        let material = Grid::from_fn(device, [4, 4], |[i, _]| (i == 2) as u8)?;
        let mut u = Grid::from_fn(device, [4, 4], |[i, _]| if i == 0 { 16.0 } else { 0.0 })?;
        assert!(refusal(conduct(&mut u, &material, &line(device, &[0.25])?, 9)).contains("`k` is read at index 1"));
        assert_eq!(u.get([1, 1])?, 0.0);
        let k = line(device, &[0.25, 0.125])?;
        let (outcome, report) = Report::of(|| conduct(&mut u, &material, &k, 2));
        outcome?;
        assert_eq!([u.get([1, 1])?, u.get([2, 1])?], [5.0, 0.5]);
        let [check, steps] = report.segments() else { panic!("{report}") };
        assert_eq!((check.steps(), steps.steps(), steps.obstacle()), (1, 2, None));
        Ok(())
    });
}

stencil! {
    fn even_cells(u: &mut Grid<i32, 1>, v: &Grid<i32, 1>) -> Result<()> {
        forall i in 0..3 { u[2 * i] = v[i + i]; }
        Ok(())
    }
}

#[test]
fn a_read_may_repeat_the_index_of_a_scaled_write() {
    on_every_device(|device| {
        let mut u = Grid::zeros(device, [8])?;
        even_cells(&mut u, &line(device, &[1, 2, 3, 4, 5])?)?;
        assert_eq!(u.to_vec()?, [1, 0, 3, 0, 5, 0, 0, 0]);
        let message = refusal(even_cells(&mut u, &line(device, &[1, 2, 3, 4])?));
        assert!(message.contains("`v` is read at index 4"), "{message}");
        Ok(())
    });
}
