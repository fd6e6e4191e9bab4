use std::time::Duration;

use stencil_compiler::gpu::kernel::Dialect;

use super::*;
use crate::backend::emulator::Emulator;

#[test]
fn a_capacity_is_found_to_within_a_twentieth() {
    for size in [1000, 1999, 33_000, 700_500, 999_999] {
        let found = timing::capacity(1000, 1_000_000, |bytes| Ok(bytes <= size)).unwrap();
        assert!(found <= size && size < (found + found / 20).max(found + 1000), "{found} for {size}");
    }
}

#[test]
fn work_that_was_optimised_away_is_an_error() {
    let error = timing::Stopwatch::default().seconds_per_repeat(|_| Ok(Duration::from_micros(9))).unwrap_err();
    assert!(error.to_string().contains("takes no time"), "{error}");
}

#[test]
fn other_work_on_the_device_is_noticed() {
    // What a run waits for, by its number: nothing, a rare hiccup, another's time slices, and bursts.
    let waits: [fn(u32) -> u32; 4] = [|_| 0, |run| u32::from(run % 50 == 0), |_| 2, |run| run % 2];
    for (milliseconds, is_disturbed) in waits.into_iter().zip([false, false, true, true]) {
        let (stopwatch, mut runs) = (timing::Stopwatch::default(), 0);
        for _ in 0..40 {
            let run = |repeats: u32| {
                runs += 1;
                Ok(Duration::from_micros((10 + repeats + 1000 * milliseconds(runs)).into()))
            };
            assert!((stopwatch.seconds_per_repeat(run).unwrap() / 1e-6 - 1.0).abs() < 1e-9 || is_disturbed);
        }
        assert_eq!(stopwatch.was_disturbed(), is_disturbed);
    }
}

#[test]
fn the_emulator_is_not_measured() {
    assert!(measure(&Emulator::new(Dialect::Cuda), &Turns::default()).is_err());
}

#[cfg(feature = "cuda")]
#[test]
fn the_cuda_kernels_compile_and_do_not_spill() {
    for module in source::parts(Emulator::new(Dialect::Cuda).limits()) {
        let log = crate::backend::cuda::compile_cuda(&module.source, 90).unwrap().log;
        assert_eq!(log.matches(" 0 bytes stack frame, 0 bytes spill stores").count(), module.entries.len(), "{log}");
        assert!(module.entries.iter().all(|entry| log.contains(&format!("'{}'", entry.name))), "{log}");
    }
}

#[cfg(feature = "cuda")]
mod both_nvrtcs {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC 12 and 13"]
    fn the_cuda_kernels_compile_for_the_oldest_and_the_newest_cards() {
        let module = source::module(Emulator::new(Dialect::Cuda).limits());
        for architecture in [60, 120] {
            let build = crate::backend::cuda::compile_cuda(&module.source, architecture).unwrap();
            assert!(build.image.starts_with(b"\x7fELF"));
        }
    }
}

/// Checks only what no load on the machine can change.
#[cfg(any(feature = "cuda", feature = "opencl"))]
fn rates_are_plausible_and_are_kept(backend: impl Backend) {
    use crate::backend::cache::Cache;
    let folder = tempfile::tempdir().unwrap();
    let gauge = || Gauge::new(Cache::in_folder(folder.path()), || Duration::ZERO, measure);
    let (first, nominal) = (gauge(), gauge().known(&backend).rates);
    assert!(first.refresh(&backend) && !first.refresh(&backend));

    let rates = first.known(&backend).rates;
    assert_ne!(rates, nominal);
    let Rates { memory, l2, read_only, shared, f32, f64, integer, f32_division, f64_division, shuffle, .. } = rates;
    let most = 1e13 * f64::from(backend.limits().processors);
    for speed in [memory, l2, read_only, shared, f32, f64, integer, f32_division, f64_division, shuffle] {
        assert!(speed.per_second > 0.0 && speed.per_second < most, "{rates:#?}");
        assert!(speed.latency > 1e-11 && speed.latency.is_finite(), "{rates:#?}");
    }
    assert!([rates.barrier, rates.launch].iter().all(|time| *time > 0.0 && time.is_finite()), "{rates:#?}");
    assert!(rates.l2_bytes >= 4096 && rates.read_only_bytes >= 4096, "{rates:#?}");

    assert_eq!(gauge().known(&backend).rates, rates);

    std::fs::read_dir(folder.path()).unwrap().for_each(|file| std::fs::write(file.unwrap().path(), [7; 300]).unwrap());
    assert_eq!(gauge().known(&backend).rates, nominal);
}

#[cfg(feature = "opencl")]
mod opencl_device {
    #[test]
    fn rates_are_plausible_and_are_kept() {
        super::rates_are_plausible_and_are_kept(crate::backend::opencl::OpenCl::open(0).unwrap());
    }
}

#[cfg(feature = "cuda")]
mod cuda_device {
    #[test]
    #[ignore = "needs an NVIDIA GPU"]
    fn rates_are_plausible_and_are_kept() {
        super::rates_are_plausible_and_are_kept(crate::backend::cuda::Cuda::open(0).unwrap());
    }
}
