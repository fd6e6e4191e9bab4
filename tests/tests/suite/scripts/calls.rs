//! Programs that call programs.

use super::{runs_and_steps, with_waits};
use crate::language::{line, refusal};
use std::ops::ControlFlow;
use std::time::Duration;
use stencil_runtime::{Device, Grid, Real, Result, stencil};
use stencil_runtime::{Error, Progress};
use stencil_tests::on_every_device;

mod chemistry {
    use stencil_runtime::{Grid, Real, Result};

    stencil_runtime::stencil! {
        const RATE: f64 = 0.25;

        fn decay<T: Real>(u: &mut Grid<T, 1>) -> Result<()> {
            forall i in u { u -= RATE as T * u * u; }
            Ok(())
        }

        pub fn react<T: Real>(u: &mut Grid<T, 1>, feed: T) -> Result<()> {
            forall i in u { u += feed; }
            decay(u)
        }
    }
}

struct Fields {
    u: Grid<f32, 1>,
    v: Grid<f32, 1>,
    nu: f32,
}

stencil! {
    #[shared]
    use chemistry::react;

    fn diffuse(#[boundary(constant(wall))] u: &mut Grid<f32, 1>, wall: f32) -> Result<()> {
        forall i in u { u += 0.3 * d2::<2>(u, i); }
        Ok(())
    }

    fn drift(#[boundary(periodic)] u: &mut Grid<f32, 1>) -> Result<()> {
        forall i in u { u = u[i - 1]; }
        Ok(())
    }

    fn peeks(u: &mut Grid<f32, 1>, n: usize) -> Result<()> {
        forall i in 0..n { u[i] = u[i + 1]; }
        Ok(())
    }

    fn dot<T: Real>(a: &Grid<T, 1>, b: &Grid<T, 1>) -> Result<T> {
        let mut sum = T::of(0.0);
        forall i in a { sum += a * b; }
        Ok(sum)
    }

    fn scale(u: &mut Grid<f32, 1>, factor: f32) -> Result<()> {
        let [n] = u.shape();
        forall i in 0..n { u[i] *= factor; }
        Ok(())
    }

    fn split(u: &mut Grid<f32, 1>, steps: usize) -> Result<()> {
        for t in 0..steps {
            diffuse(u, 2.0)?;
            react(u, 0.01 * t as f32)?;
        }
        Ok(())
    }

    fn gain(u: &mut Grid<i64, 1>, amount: i64) -> Result<()> {
        forall i in u { u += amount; }
        Ok(())
    }

    fn gains(u: &mut Grid<i64, 1>, outer: i64, inner: i64) -> Result<(i64, i64)> {
        let mut last: i64 = -1;
        let mut sum: i64 = 0;
        for t in 0..outer {
            gain(u, t)?;
            last = 2 * t;
        }
        for _ in 0..outer {
            for _ in 0..inner { gain(u, 1)?; }
        }
        for t in 0..outer {
            gain(u, 1)?;
            sum += t;
        }
        Ok((last, sum))
    }

    fn by_two_rules(u: &mut Grid<f32, 1>) -> Result<()> {
        for _ in 0..2 {
            drift(u)?;
            diffuse(u, 0.0)?;
        }
        Ok(())
    }

    fn drifts_and_peeks(u: &mut Grid<f32, 1>) -> Result<()> {
        drift(u)?;
        peeks(u, u.shape()[0])?;
        Ok(())
    }

    fn power(u: &mut Grid<f32, 1>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            diffuse(u, 0.0)?;
            let norm = dot(u, u)?.sqrt();
            scale(u, 1.0 / norm)?;
        }
        Ok(())
    }

    impl Fields {
        fn advance(&mut self, steps: usize) -> Result<()> {
            for _ in 0..steps {
                diffuse(&mut self.u, self.nu)?;
                drift(&mut self.v)?;
            }
            Ok(())
        }
    }

    fn descend(u: &mut Grid<f32, 1>, depth: usize) -> Result<()> {
        if depth > 0 {
            drift(u)?;
            descend(u, depth - 1)?;
        }
        Ok(())
    }
}

fn ramp(device: &Device) -> Result<Grid<f32, 1>> {
    Grid::from_fn(device, [9], |[i]| 0.1 * i as f32)
}

type Way<'a> = &'a dyn Fn(&mut Grid<f32, 1>) -> Result<()>;

/// Asserts that two ways give the same cells, and gives the runs and steps of the first.
fn compare(device: &Device, ways: [Way<'_>; 2]) -> Result<Vec<[u64; 2]>> {
    let (mut u, mut v) = (ramp(device)?, ramp(device)?);
    let runs = runs_and_steps(|| ways[0](&mut u))?;
    ways[1](&mut v)?;
    assert_eq!(u.to_vec()?, v.to_vec()?);
    Ok(runs)
}

#[test]
fn inlined_calls_are_one_time_loop_with_the_bits_of_separate_calls() {
    on_every_device(|device| {
        let apart = |u: &mut _| (0..7).try_for_each(|t| diffuse(u, 2.0).and_then(|()| react(u, 0.01 * t as f32)));
        assert_eq!(compare(device, [&|u| split(u, 7), &apart])?, [[1, 7]]);
        Ok(())
    });
}

#[test]
fn iterations_that_the_host_skips_are_all_run() -> Result<()> {
    let device = Device::open("cpu")?;
    for (outer, inner) in [(0, 1), (1, 1), (2, 0), (3, 4), (70_000, 2), (2, 70_000)] {
        let (mut u, sum) = (Grid::zeros(&device, [1])?, outer * (outer - 1) / 2);
        assert_eq!(gains(&mut u, outer, inner)?, ((2 * outer - 2).max(-1), sum));
        assert_eq!(u.get([0])?, sum + outer * inner + outer);
    }
    let (mut u, interval) = (Grid::zeros(&device, [1])?, Duration::from_micros(200));
    let stop = |at: Progress| if at.steps_done() < 100 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let outcome = Progress::watch(interval, stop, || gains(&mut u, 1 << 30, 1));
    let Err(Error::Stopped { steps, .. }) = outcome else { panic!("{outcome:?}") };
    assert_eq!(u.get([0])?.cast_unsigned(), steps * (steps - 1) / 2);
    Ok(())
}

#[test]
fn each_program_keeps_its_own_boundary_rules() {
    on_every_device(|device| {
        compare(device, [&by_two_rules, &|u| (0..2).try_for_each(|_| drift(u).and_then(|()| diffuse(u, 0.0)))])?;
        assert!(refusal(drifts_and_peeks(&mut ramp(device)?)).contains("in `peeks`: `u` is read at index 9"));
        Ok(())
    });
}

#[test]
fn the_result_of_a_call_stays_on_the_device() -> Result<()> {
    let step = |u: &mut _| diffuse(u, 0.0).and_then(|()| dot(u, u)).and_then(|square| scale(u, 1.0 / square.sqrt()));
    on_every_device(|device| compare(device, [&|u| power(u, 5), &|u| (0..5).try_for_each(|_| step(u))]).map(drop));
    let device = Device::open("emulator")?;
    let mut u = ramp(&device)?;
    assert_eq!(with_waits(&device, || power(&mut u, 50))?.1, 1);
    Ok(())
}

#[test]
fn the_fields_of_a_struct_are_passed_on() {
    on_every_device(|device| {
        let (mut fields, mut u) =
            (Fields { u: ramp(device)?, v: line(device, &[1.0, 2.0, 3.0])?, nu: 0.5 }, ramp(device)?);
        assert_eq!(runs_and_steps(|| fields.advance(4))?, [[1, 4]]);
        (0..4).try_for_each(|_| diffuse(&mut u, 0.5))?;
        assert_eq!((fields.u.to_vec()?, fields.v.to_vec()?), (u.to_vec()?, vec![3.0, 1.0, 2.0]));
        Ok(())
    });
}

#[test]
fn a_recursion_waits_once() -> Result<()> {
    let device = Device::open("emulator")?;
    let mut u = line(&device, &[1.0, 2.0, 3.0])?;
    assert_eq!((with_waits(&device, || descend(&mut u, 7))?.1, u.to_vec()?), (1, vec![3.0, 1.0, 2.0]));
    Ok(())
}
