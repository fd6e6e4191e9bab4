//! Work is queued on a device, and only the outermost call waits for it.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use stencil_runtime::testing::{limits, waits};
use stencil_runtime::{Device, Error, Grid, Result, stencil};
use stencil_tests::{devices, on_every_device};

type Line = Grid<f64, 1>;

struct Counted<'a>(&'a Cell<u32>);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() + 1);
    }
}

stencil! {
    fn raise(u: &mut Grid<f64, 1>, levels: usize) -> Result<()> {
        forall i in u { u += 1.0; }
        if levels == 1 {
            return Ok(());
        }
        raise(u, levels - 1)?;
        forall i in u { u *= 2.0; }
        Ok(())
    }

    fn raise_then(u: &mut Grid<f64, 1>, then: &dyn Fn() -> Result<()>) -> Result<()> {
        forall i in u { u += 1.0; }
        then()?;
        Ok(())
    }

    async fn raise_later(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u { u += 1.0; }
        std::future::ready(()).await;
        Ok(())
    }

    fn last_raised(mut lines: &mut [Line]) -> Result<&mut Line> {
        loop {
            let u: &mut Grid<f64, 1> = &mut lines[0];
            forall i in u { u += 1.0; }
            if lines.len() == 1 {
                return Ok(&mut lines[0]);
            }
            lines = &mut lines[1..];
        }
    }

    fn boxed(u: &mut Grid<f64, 1>, early: bool) -> Result<Box<dyn Display>, Box<dyn std::error::Error>> {
        forall i in u { u += 1.0; }
        if early {
            return Ok(Box::new("early"));
        }
        Ok(Box::new(7))
    }

    fn opaque(u: &mut Grid<f64, 1>, _held: Counted<'_>) -> Result<impl Fn(&str) -> &str + use<>> {
        forall i in u { u += 1.0; }
        assert_eq!(_held.0.get(), 0);
        Ok(str::trim)
    }
}

stencil! {
    /// Its region, a row that it reads and writes, and a factor all come from the host.
    fn mix(u: &mut Grid<f64, 2>, weights: &Grid<f64, 1>, rows: usize, row: usize, factor: f64, first: usize) -> Result<f64> {
        let mut sum = 0.0;
        for t in first..first + 2 {
            forall (i, j) in (0..rows, 0..3) { u += factor * u[row, j] / factor + weights[t] + t as f64; }
            forall (i, j) in u { sum += u; }
        }
        Ok(sum)
    }
}

fn devices_that_queue() -> impl Iterator<Item = Device> {
    devices().into_iter().filter(|device| limits(device).is_some())
}

/// How often `work` waits, once it has run before.
fn waits_of(device: &Device, mut work: impl FnMut()) -> u64 {
    work();
    let before = waits(device);
    work();
    waits(device) - before
}

#[test]
fn a_recursive_program_waits_once() -> Result<()> {
    for device in devices_that_queue() {
        let mut u = Line::zeros(&device, [5])?;
        assert_eq!(waits_of(&device, || raise(&mut u, 4).unwrap()), 1, "{device:?}");
        assert_eq!(u.to_vec()?, [(4.0 * 8.0 + 4.0) * 8.0; 5], "{device:?}");
    }
    Ok(())
}

#[test]
fn a_call_waits_however_it_ends() -> Result<()> {
    for device in devices_that_queue() {
        let mut u = Line::zeros(&device, [5])?;
        let refuse = || Err(Error::Argument("refused".into()));
        assert_eq!(waits_of(&device, || raise(&mut u, 1).unwrap()), 1);
        assert_eq!(waits_of(&device, || drop(raise_then(&mut u, &refuse).unwrap_err())), 1);
        let mut panics = || raise_then(&mut u, &|| resume_unwind(Box::new(())));
        assert_eq!(waits_of(&device, || drop(catch_unwind(AssertUnwindSafe(&mut panics)).unwrap_err())), 1);
        let mut context = Context::from_waker(Waker::noop());
        let polled = || assert!(matches!(pin!(raise_later(&mut u)).poll(&mut context), Poll::Ready(Ok(()))));
        assert_eq!(waits_of(&device, polled), 1);
        assert_eq!(u.to_vec()?, [8.0; 5], "{device:?}");
    }
    Ok(())
}

#[test]
fn a_call_waits_for_each_device_that_it_used() -> Result<()> {
    let [first, second] = [Device::open("emulator")?, Device::open("emulator")?];
    let (mut u, v) = (Line::zeros(&first, [5])?, std::cell::RefCell::new(Line::zeros(&second, [5])?));
    raise_then(&mut u, &|| raise(&mut v.borrow_mut(), 3).map(|()| assert_eq!(waits(&first) + waits(&second), 0)))?;
    assert_eq!([waits(&first), waits(&second)], [1, 1]);
    Ok(())
}

#[test]
fn a_program_returns_what_any_function_may() {
    on_every_device(|device| {
        let mut lines = [Line::zeros(device, [2])?, Line::zeros(device, [3])?];
        let u = last_raised(&mut lines)?;
        assert_eq!([true, false].map(|early| boxed(u, early).unwrap().to_string()), ["early", "7"]);
        let drops = Cell::new(0);
        assert_eq!((opaque(u, Counted(&drops))?(" a "), drops.get()), ("a", 1));
        assert_eq!(u.to_vec()?, [4.0; 3]);
        Ok(())
    });
}

#[test]
fn a_call_that_is_nearly_like_an_earlier_one_has_its_own_results_and_errors() {
    let run = |device: &Device| -> Result<Vec<Result<u64, String>>> {
        let (mut random, weights) = (fastrand::Rng::with_seed(1), Line::from_fn(device, [4], |[t]| t as f64)?);
        let mut grids = [Grid::zeros(device, [8, 3])?, Grid::zeros(device, [9, 3])?];
        let call = |_| {
            let (rows, row) = ([1, 8, 9][random.usize(..3)], [0, 7, 8][random.usize(..3)]);
            let (u, first) = (&mut grids[random.usize(..2)], random.usize(..4));
            let outcome = mix(u, &weights, rows, row, 1.0 + random.f64(), first);
            assert_eq!(outcome.is_ok(), rows.max(row + 1) <= u.shape()[0] && first < 3, "{outcome:?}");
            outcome.map(f64::to_bits).map_err(|error| error.to_string())
        };
        Ok((0..100).map(call).collect())
    };
    let expected = run(&Device::open("reference").unwrap()).unwrap();
    on_every_device(|device| run(device).map(|found| assert_eq!(found, expected)));
}

#[test]
fn a_total_costs_one_wait() -> Result<()> {
    for device in devices_that_queue() {
        let (mut u, weights) = (Grid::zeros(&device, [8, 3])?, Line::zeros(&device, [2])?);
        assert_eq!(waits_of(&device, || _ = mix(&mut u, &weights, 8, 0, 1.0, 0).unwrap()), 2, "and the call another");
    }
    Ok(())
}
