//! When the machine lets a program down, it gives the right result or a clear error.

#[cfg(feature = "cuda")]
mod architectures;
#[cfg(feature = "opencl")]
mod cache;
mod dependencies;
#[cfg(any(feature = "cuda", feature = "opencl"))]
mod drivers;
mod parameters;
mod rates;

use crate::child;
use std::thread;
use stencil_runtime::{Device, Error, Grid, Points, Report, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    /// Turns `u` by one cell at each step.
    fn rotate(#[boundary(periodic)] u: &mut Grid<i32, 1>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall i in u { u = u[i - 1]; }
        }
        Ok(())
    }

    fn dot(u: &Grid<i32, 1>, v: &Grid<i32, 1>) -> Result<i32> {
        let mut sum: i32 = 0;
        forall i in u { sum += u * v; }
        Ok(sum)
    }

    fn raise_then_reverse(u: &mut Grid<i32, 1>) -> Result<i32> {
        let [n] = u.shape();
        forall i in u { u += 10; }
        let mut copy: Grid<i32, 1> = Grid::zeros(u.device(), [n])?;
        let mut sum: i32 = 0;
        forall i in u { copy = u; }
        forall i in u { u = u[n - 1 - i]; sum += copy; }
        Ok(sum)
    }

    fn mark(u: &mut Grid<f64, 1>, sources: &Points<1>) -> Result<()> {
        forall s in sources { u[sources[s]] += 1.0; }
        Ok(())
    }
}

fn counting(device: &Device) -> Result<Grid<i32, 1>> {
    Grid::from_vec(device, [4], vec![1, 2, 3, 4])
}

#[cfg(any(feature = "cuda", feature = "opencl"))]
fn assert_runs_programs(device: &Device) -> Result<()> {
    let mut u = counting(device)?;
    rotate(&mut u, 1)?;
    assert_eq!(u.to_vec()?, [4, 1, 2, 3], "on {device:?}");
    Ok(())
}

#[test]
fn memory_that_runs_out_at_any_point_leaves_whole_segments() {
    on_every_device(|device| {
        let mut states = Vec::new();
        for limit in (1..64).map(|buffers| 128 * buffers) {
            let mut u = counting(device)?;
            device.set_memory_limit(limit);
            let outcome = raise_then_reverse(&mut u);
            states.push(u.to_vec()?);
            drop(u);
            assert_eq!(device.memory_in_use(), 0, "with a limit of {limit}");
            match outcome {
                Ok(sum) => {
                    assert_eq!((sum, states.pop()), (50, Some(vec![14, 13, 12, 11])));
                    let raised = states.iter().skip_while(|state| **state == [1, 2, 3, 4]);
                    assert!(raised.clone().count() > 1 && raised.clone().all(|state| *state == [11, 12, 13, 14]));
                    return Ok(());
                }
                Err(Error::OutOfMemory(message)) => assert!(message.contains(&format!("of {limit}")), "{message}"),
                Err(other) => return Err(other),
            }
        }
        panic!("no limit was enough")
    });
}

#[test]
fn grids_and_points_on_two_devices_are_refused() {
    on_every_device(|device| {
        let other = Device::open("cpu")?;
        let error = dot(&counting(device)?, &counting(&other)?).unwrap_err();
        assert!(matches!(&error, Error::MixedDevices(text) if text.contains("`u`") && text.contains("`v`")), "{error}");

        let mut u = Grid::zeros(device, [3])?;
        let error = mark(&mut u, &Points::from_vec(&other, vec![[1.0]])?).unwrap_err();
        assert!(matches!(&error, Error::MixedDevices(text) if text.contains("`sources`")), "{error}");
        assert_eq!(u.to_vec()?, [0.0; 3]);
        Ok(())
    });
}

#[test]
fn eight_threads_share_a_device_and_a_grid() {
    const CELLS: usize = 100;
    on_every_device(|device| {
        let weights = Grid::from_fn(device, [CELLS], |[i]| i as i32)?;
        let work = |stride: usize| {
            let (outcome, report) = Report::of(|| {
                (1..=10).try_for_each(|height| {
                    let mut u = Grid::from_fn(device, [CELLS], |[i]| if i == 0 { height } else { 0 })?;
                    rotate(&mut u, stride)?;
                    assert_eq!(dot(&u, &weights)?, height * stride as i32);
                    Ok(())
                })
            });
            let steps: Vec<u64> = report.segments().iter().map(|segment| segment.steps()).collect();
            assert_eq!(steps, [10 * stride as u64, 10], "{report}");
            outcome
        };
        thread::scope(|scope| {
            let threads: Vec<_> = (1..=8).map(|stride| scope.spawn(move || work(stride))).collect();
            threads.into_iter().try_for_each(|thread| -> Result<()> { thread.join().unwrap() })
        })?;
        drop(weights);
        assert_eq!(device.memory_in_use(), 0);
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_hundred_thousand_calls_leak_nothing() {
    fn resident_kibibytes() -> u64 {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        line.trim_end_matches("kB").trim().parse().unwrap()
    }

    // Other tests' memory would count here.
    if !child::is_this_process() {
        return child::run(&mut child::this_test());
    }
    // The emulator takes too long; OpenCL and CUDA run on the same engine.
    for device in stencil_tests::devices().iter().filter(|device| device.name() != "emulator") {
        let mut u = counting(device).unwrap();
        let mut after_pairs_of_calls = |count: usize| {
            for _ in 0..count {
                rotate(&mut u, 1).unwrap();
                assert_eq!(dot(&u, &u).unwrap(), 30);
            }
            ((device.memory_in_use(), device.peak_memory()), resident_kibibytes())
        };
        let ((before, after), _) = Report::of(|| (after_pairs_of_calls(1000), after_pairs_of_calls(50_000)));
        assert_eq!(before.0, after.0, "on {device:?}");
        // The least block, leaked by one of the two programs, would come to 1,500.
        assert!(after.1 < before.1 + 1000, "from {} to {} KiB on {device:?}", before.1, after.1);
    }
}
