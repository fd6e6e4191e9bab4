//! Work that is the same in every step is done once, and changes no bit and no error.

use stencil_runtime::{Device, Error, Grid, Report, Result, stencil};
use stencil_tests::on_every_device;

type Plane = Grid<f64, 2>;

stencil! {
    /// Its medium is needed outside the grid, and along each axis alone.
    fn spread(
        #[boundary(constant(0.0))] u: &mut Grid<f64, 2>,
        #[boundary(clamp, odd_mirror(0.5))] angle: &Grid<f64, 2>,
        (scale, margin): (f64, usize),
        steps: usize,
    ) -> Result<()> {
        for t in 0..steps {
            forall (i, j) in u.interior(margin) {
                let flow = (scale * angle + angle[i + 1, j]).sin() * u;
                u += 0.1 * (flow[i - 1, j + 2] - flow[i, j - 1]) + (i as f64).exp() * (j as f64).cos() + t as f64;
            }
        }
        Ok(())
    }

    /// The host runs its steps one by one. Now and then it changes what they could store.
    fn interrupted(u: &mut Grid<f64, 2>, angle: &mut Grid<f64, 2>, rounds: usize, steps: usize) -> Result<f64> {
        let mut sum = 0.0;
        for round in 0..rounds {
            let mut step = 0;
            while step < steps && sum < 1e9 {
                forall (i, j) in u { u += (angle + (round / 2) as f64).sin(); sum += u; }
                step += 1;
            }
            if round % 3 == 0 {
                forall (i, j) in angle { angle += 1.0; }
            }
        }
        Ok(sum)
    }

    fn reaching(u: &mut Grid<f64, 2>, angle: &Grid<f64, 2>, rows: usize) -> Result<()> {
        for _ in 0..8 {
            forall (i, j) in (0..rows, 0..3) { u += angle[i + 1, j].sin(); }
        }
        Ok(())
    }
}

fn plane(device: &Device, shape: [usize; 2]) -> Result<Plane> {
    Grid::from_fn(device, shape, |[i, j]| (3 * i + j * j) as f64 / 7.0)
}

/// Compares what `run` gives with what it does under a limit that leaves no room for all that it stored.
fn with_and_without_room(device: &Device, run: impl Fn() -> Result<Vec<f64>>) -> Result<()> {
    let roomy = run()?;
    device.set_memory_limit(device.peak_memory() - 1);
    assert_eq!(run()?, roomy);
    Ok(())
}

const SHAPE: [usize; 2] = [9, 16];

#[test]
fn stored_values_are_those_that_each_step_would_compute() {
    for margin in [0, 2] {
        on_every_device(|device| {
            with_and_without_room(device, || {
                let mut u = plane(device, SHAPE)?;
                spread(&mut u, &plane(device, SHAPE)?, (0.3, margin), 6).and_then(|()| u.to_vec())
            })
        });
    }
}

#[test]
fn they_are_stored_again_when_a_grid_or_a_number_has_changed() {
    on_every_device(|device| {
        with_and_without_room(device, || {
            let mut u = plane(device, SHAPE)?;
            let sum = interrupted(&mut u, &mut plane(device, SHAPE)?, 5, 6)?;
            Ok([u.to_vec()?, vec![sum]].concat())
        })
    });
}

#[test]
fn a_few_steps_store_nothing() -> Result<()> {
    let device = Device::open("cpu")?;
    for (steps, segments) in [(3, 1), (4, 2)] {
        let (mut u, angle) = (plane(&device, SHAPE)?, plane(&device, SHAPE)?);
        let (outcome, report) = Report::of(|| spread(&mut u, &angle, (1.0, 0), steps));
        assert_eq!((outcome?, report.segments().len()), ((), segments));
    }
    Ok(())
}

#[test]
fn nothing_is_read_before_the_checks_or_around_an_empty_region() {
    on_every_device(|device| {
        let (mut u, angle) = (plane(device, [4, 3])?, plane(device, [4, 3])?);
        assert!(matches!(reaching(&mut u, &angle, 4), Err(Error::OutOfBounds(_))));
        reaching(&mut u, &plane(device, [0, 0])?, 0)?;
        assert_eq!(u.to_vec()?, angle.to_vec()?);
        Ok(())
    });
}
