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
    let error = timing::seconds_per_repeat(|_| Ok(())).unwrap_err();
    assert!(error.to_string().contains("takes no time"), "{error}");
}

#[test]
fn the_emulator_is_not_measured() {
    let folder = tempfile::tempdir().unwrap();
    let (cache, backend) = (Cache::in_folder(folder.path()), Emulator::new(Dialect::Cuda));
    assert!(measure_into(&cache, &backend).is_err());
    assert_eq!(cached_in(&cache, &backend), None);
}

#[cfg(feature = "cuda")]
#[test]
fn the_cuda_kernels_compile_and_do_not_spill() {
    let module = source::module(Emulator::new(Dialect::Cuda).limits());
    let log = crate::backend::cuda::compile_cuda(&module.source, 90).unwrap().log;
    assert_eq!(log.matches(" 0 bytes stack frame, 0 bytes spill stores").count(), module.entries.len(), "{log}");
}

/// Checks only what no load on the machine can change.
#[cfg(any(feature = "cuda", feature = "opencl"))]
fn rates_are_plausible_and_are_kept(backend: impl Backend) {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::in_folder(folder.path());
    assert_eq!(cached_in(&cache, &backend), None);
    let rates = measure_into(&cache, &backend).unwrap();

    let Rates { memory, l2, read_only, shared, f32, f64, integer, f32_division, f64_division, shuffle, .. } = rates;
    let most = 1e13 * f64::from(backend.limits().processors);
    for speed in [memory, l2, read_only, shared, f32, f64, integer, f32_division, f64_division, shuffle] {
        assert!(speed.per_second > 0.0 && speed.per_second < most, "{rates:#?}");
        assert!(speed.latency > 1e-11 && speed.latency.is_finite(), "{rates:#?}");
    }
    assert!([rates.barrier, rates.launch].iter().all(|time| *time > 0.0 && time.is_finite()), "{rates:#?}");
    assert!(rates.l2_bytes >= 4096 && rates.read_only_bytes >= 4096, "{rates:#?}");

    assert_eq!(cached_in(&cache, &backend), Some(rates));
    assert_eq!(cached_in(&cache, &Emulator::new(backend.limits().dialect)), None);
    let file = std::fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();
    std::fs::write(file, [7; 300]).unwrap();
    assert_eq!(cached_in(&cache, &backend), None);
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
