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
