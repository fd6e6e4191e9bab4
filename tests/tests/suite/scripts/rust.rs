//! What stays Rust in and around a script means what it would without one.

use crate::language::{line, refusal};
use stencil_runtime::{Device, Grid, Result, stencil};
use stencil_tests::on_every_device;

/// A jump that the macro cannot see.
macro_rules! skip_if {
    ($condition:expr) => {
        if $condition {
            continue;
        }
    };
}

stencil! {
    fn reports(u: &mut Grid<i32, 1>, lines: &mut Vec<String>) -> Result<u8> {
        let (mut weight, mut count) = (1, 0);
        for t in 0..6 {
            let (mut sum, mut extra) = (0, [0, 10]);
            forall i in u { u += weight; }
            forall i in u { sum += u; }
            if sum % 2 == 0 {
                lines.push(format!("{t}: {sum}"));
                (weight, extra[0]) = (lines.len() as i32, lines[0].len() as i32);
            }
            forall i in u { u += extra[0] - extra[1] + 10; }
            count += 1;
        }
        Ok(count)
    }

    fn hidden_jumps(u: &mut Grid<i32, 1>) -> Result<()> {
        for s in 0..3 {
            for t in 0..3 {
                if t > 0 { skip_if!(t == 1); }
                forall i in u { u = 10 * u + t; }
            }
            if s > 0 { skip_if!(s == 1); }
            forall i in u { u += 1; }
        }
        Ok(())
    }

    fn breaks_with_a_value(u: &mut Grid<i32, 1>, name: String) -> Result<String> {
        let kept = 'search: loop {
            for _ in 0..2 {
                let mut top = 0;
                forall i in u { u += 1; }
                forall i in u { top = top.max(u); }
                if top == 5 { break 'search name + &top.to_string(); }
            }
        };
        Ok(kept)
    }

    fn has_no_value_yet(u: &mut Grid<f64, 1>) -> Result<f64> {
        let mut top: f64;
        loop {
            top = 0.0;
            forall i in u { u *= 0.5; }
            forall i in u { top = top.max(u); }
            if top < 1.0 { break; }
        }
        Ok(top)
    }

    /// Only the result says that `time` is an `f32`.
    fn is_typed_later(u: &mut Grid<i32, 1>) -> Result<f32> {
        let mut time = 0.0;
        while time < 1.0 {
            forall i in u { u += 1; }
            time += 0.1;
        }
        Ok(time)
    }

    fn counts_into(u: &mut Grid<i32, 1>, done: &mut usize) -> Result<()> {
        for t in 0..9 {
            *done += 1;
            u[t] = 1;
        }
        Ok(())
    }

    fn divides(u: &mut Grid<i32, 1>, every: usize) -> Result<()> {
        for t in 0..4_usize {
            if t % every == 0 { forall i in u { u += 1; } }
        }
        Ok(())
    }

    fn takes_references(u: &mut Grid<i32, 1>, limits: impl IntoIterator<Item = &'static i32>) -> Result<()> {
        for limit in limits {
            let mut top: i32 = 0;
            while top - limit < 0 {
                forall i in u { u += 1; }
                forall i in u { top = top.max(u); }
            }
        }
        Ok(())
    }

    fn has_no_limit(u: &mut Grid<i32, 1>, limits: &(u64, usize)) -> Result<()> {
        let (mut round, most) = (0, limits.1);
        for _ in 0..limits.0 {
            forall i in u { u += 1; }
            round += 1;
            if round >= most || round == 3 { break; }
        }
        Ok(())
    }
}

#[test]
fn a_branch_sees_and_changes_the_variables_of_its_loop() {
    on_every_device(|device| {
        let (mut u, mut lines) = (line(device, &[0, 1, 2])?, Vec::new());
        assert_eq!(reports(&mut u, &mut lines)?, 6);
        assert_eq!(lines, ["0: 6", "2: 24", "3: 42", "5: 72"]);
        assert_eq!(u.to_vec()?, [27, 28, 29]);
        Ok(())
    });
}

#[test]
fn jumps_in_rust_reach_their_loops() {
    on_every_device(|device| {
        let (mut u, mut v) = (line(device, &[0])?, line(device, &[0])?);
        hidden_jumps(&mut u)?;
        assert_eq!(
            (u.get([0])?, breaks_with_a_value(&mut v, "top ".into())?, v.get([0])?),
            (30_203, "top 5".into(), 5)
        );
        Ok(())
    });
}

#[test]
fn variables_keep_the_types_and_the_values_that_rust_gives_them() -> Result<()> {
    let device = Device::open("cpu")?;
    assert_eq!(has_no_value_yet(&mut line(&device, &[6.0])?)?, 0.75);
    let mut u = line(&device, &[0])?;
    assert_eq!((is_typed_later(&mut u)?, u.get([0])?), (1.000_000_1, 10));
    has_no_limit(&mut u, &(u64::MAX, usize::MAX))?;
    divides(&mut u, usize::MAX)?;
    assert_eq!(u.get([0])?, 14);
    takes_references(&mut u, &[16, 3])?;
    assert_eq!(u.get([0])?, 17);
    Ok(())
}

#[test]
fn an_error_leaves_a_callers_variable_as_rust_would() {
    on_every_device(|device| {
        let (mut u, mut done) = (line(device, &[0; 3])?, 0);
        assert!(refusal(counts_into(&mut u, &mut done)).contains("written at index 3"));
        assert_eq!((done, u.to_vec()?), (4, vec![1; 3]));
        assert!(refusal(divides(&mut u, 0)).contains("a divisor is zero"));
        Ok(())
    });
}
