//! Kernels of every kind suit NVIDIA's cards from Pascal to Blackwell.

use super::parameters::{assert_wide_cells_shift, plans};
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use stencil_runtime::testing::plan::Plan;
use stencil_runtime::testing::{compile_cuda, cuda_target, emulator_of, force_plan};
use stencil_runtime::{Device, Grid, Points, Result, stencil};

stencil! {
    fn diffuse(#[boundary(clamp)] u: &mut Grid<f64, 2>, v: &Grid<f32, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u {
                u = (u[i - 1, j] + u[i, j + 1]) / (1.0 + u * u).sqrt() + (v.exp() / v.sqrt()) as f64;
            }
        }
        Ok(())
    }

    fn others(u: &mut Grid<f64, 2>, sources: &Points<2>) -> Result<f64> {
        let mut total = 0.0;
        forall (i, j) in (2..4, 1..5) { u += u[i - 1, j]; }
        sweep (i, j) in u.interior(1) { u = u[i - 1, j] - u[i, j - 1]; }
        forall s in sources { u[sources[s]] += 1.0; }
        forall (i, j) in u { total += u; }
        Ok(total)
    }
}

/// The cells that kernels of every kind leave.
fn run_every_kind(device: &Device) -> Result<Vec<f64>> {
    let mut u = Grid::from_fn(device, [40, 200], |[i, j]| (i * j % 7) as f64)?;
    let v = Grid::from_fn(device, [40, 200], |[i, j]| (1 + (i + j) % 5) as f32)?;
    let [baseline, marching, streaming] = plans();
    for plan in [marching, Plan { is_split: true, ..streaming }, baseline] {
        force_plan(device, Some(plan));
        diffuse(&mut u, &v, 2)?;
    }
    others(&mut u, &Points::from_vec(device, vec![[1.5, 2.25]])?)?;
    u.to_vec()
}

/// An emulator that also makes machine code of each module, and tells `seen` the names of its kernels.
fn compiling_for(architecture: u32, seen: impl Fn(&str) + Send + Sync + 'static) -> Device {
    emulator_of(cuda_target(architecture).unwrap(), move |module| {
        let build = compile_cuda(&module.source, architecture).unwrap_or_else(|log| panic!("{log}"));
        assert!(build.image.starts_with(b"\x7fELF"), "no NVRTC makes machine code for sm_{architecture}");
        module.entries.iter().for_each(|entry| seen(&entry.name));
    })
}

mod both_nvrtcs {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC 12 and 13"]
    fn kernels_of_every_kind_compile_for_every_generation() {
        let expected = run_every_kind(&Device::open("reference").unwrap()).unwrap();
        [60, 61, 70, 75, 80, 86, 89, 90, 100, 120].into_par_iter().for_each(|architecture| {
            let kinds = Arc::new(Mutex::new(BTreeSet::new()));
            let seen = kinds.clone();
            let note = move |name: &str| _ = seen.lock().unwrap().insert(name.replace(char::is_numeric, ""));
            assert!(run_every_kind(&compiling_for(architecture, note)).unwrap() == expected, "sm_{architecture}");
            for kind in "plain marching streaming boundary reducing scattering sweeping copying".split(' ') {
                assert!(kinds.lock().unwrap().contains(kind), "{kind} is not among {kinds:?}");
            }
        });
    }

    /// NVRTC itself refuses a kernel with too many parameters.
    #[test]
    #[ignore = "needs NVRTC 12 and 13"]
    fn wide_cells_compile_for_pascal() -> Result<()> {
        assert_wide_cells_shift(&compiling_for(61, |_| {}))
    }
}

mod cuda_device {
    use super::*;
    use crate::plans::compare;
    use stencil_runtime::testing::cuda_as;
    use stencil_tests::random::programs;

    #[test]
    #[ignore = "needs an NVIDIA GPU"]
    fn the_ptx_of_an_older_card_gives_the_same_bits() -> Result<()> {
        let device = cuda_as(75).unwrap();
        assert!(run_every_kind(&device)? == run_every_kind(&Device::open("reference")?)?);
        compare(&device, programs().iter().take(6), 1, 600).unwrap();
        force_plan(&device, None);
        assert_wide_cells_shift(&device)
    }
}
