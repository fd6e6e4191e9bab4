//! Kernels with more buffers than their device has parameters for.

use stencil_runtime::testing::kernel::{Capabilities, Dialect, Target};
use stencil_runtime::testing::plan::{Homes, Mapping, March, Plan, Strategy, Stream, Timing};
use stencil_runtime::testing::{emulator_of, force_plan};
use stencil_runtime::{Device, Error, Grid, Points, Result, stencil};
use stencil_tests::devices;

const FEW: usize = 12;
const MANY: usize = 300;

stencil! {
    fn shift(f: &mut Grid<[f32; 300], 1>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall i in f.interior(1) { f = f[i - 1]; }
        }
        Ok(())
    }

    /// Each output needs every input, so no split into smaller kernels would do.
    fn mix(f: &mut Grid<[f32; 12], 2>, tags: &Grid<[u8; 3], 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in f.interior(1) {
                let mut sum = (tags[0] + tags[1] + tags[2]) as f32;
                for q in 0..12 { sum += f[q]; }
                f = 0.25 * f[i - 1, j] + 0.5 * f[i, j + 1] + sum / 64.0;
            }
        }
        Ok(())
    }

    /// A patch, a sweep, a scatter, and reductions.
    fn others(f: &mut Grid<[f32; 12], 2>, rows: &mut Grid<[f32; 12], 1>, sources: &Points<2>) -> Result<()> {
        forall (i, j) in (2..4, 1..5) { f += f[i - 1, j]; }
        sweep (i, j) in f.interior(1) { f = 0.5 * f[i - 1, j] - f[i, j - 1]; }
        forall s in sources {
            let mut sum = 0.0;
            for q in 0..12 { sum += rows[s][q]; }
            f[sources[s]][0] += sum;
        }
        forall (i, j) in f {
            for q in 0..12 { rows[i][q] += f[q].floor(); }
        }
        Ok(())
    }
}

/// Fails if a kernel has more parameters than `target` takes.
fn strict_emulator(dialect: Dialect, parameter_bytes: usize) -> Device {
    let target = Target { dialect, parameter_bytes, capabilities: Capabilities::ALL };
    emulator_of(target, move |module| {
        assert!(module.entries.iter().all(|entry| 8 * entry.parameters.len() <= target.parameter_bytes));
    })
}

/// It has room for the kernel that copies boxes, and for no more.
fn cramped(dialect: Dialect) -> Device {
    strict_emulator(dialect, 128)
}

/// One for each kind of kernel.
pub fn plans() -> [Plan; 3] {
    let buffering = vec![Strategy::Queue, Strategy::Planes, Strategy::Loads];
    let march = March {
        walk: Some(0),
        cells: 4,
        rows: 1,
        block: [4, 1],
        resident: 1,
        unroll: 1,
        chunk: 4,
        prefetch: true,
        computes_planes: false,
        buffering,
    };
    let (timing, homes) = (Timing::Prompt, Homes { queue: 0, shuffle: 0, shared: 0, ring: 0 });
    let stream = Stream {
        walk: Some(0),
        cells: 2,
        rows: 1,
        warps: 1,
        resident: 1,
        ahead: 2,
        unroll: 1,
        chunk: 8,
        timing,
        homes,
    };
    [Plan::baseline(), Plan::uniform(1, Mapping::March(march)), Plan::uniform(2, Mapping::Stream(stream))]
}

fn field(device: &Device) -> Result<Grid<[f32; FEW], 2>> {
    Grid::from_fn(device, [9, 37], |[i, j]| std::array::from_fn(|q| ((3 * i + 5 * j + 7 * q) % 11) as f32))
}

fn mixed(device: &Device) -> Result<Vec<[f32; FEW]>> {
    let mut f = field(device)?;
    mix(&mut f, &Grid::from_fn(device, [9, 37], |[i, j]| [i as u8, j as u8, 1])?, 3)?;
    f.to_vec()
}

pub fn assert_wide_cells_shift(device: &Device) -> Result<()> {
    let cell = |i: usize| std::array::from_fn(|q| (MANY * i + q) as f32);
    let mut f = Grid::from_fn(device, [6], |[i]| cell(i))?;
    shift(&mut f, 2)?;
    assert!(f.to_vec()? == [0, 0, 0, 1, 2, 5].map(cell), "on {device:?}");
    Ok(())
}

#[test]
fn cells_of_hundreds_of_components_run_everywhere() -> Result<()> {
    let least = [(Dialect::CudaBeforeAmpere, 4096), (Dialect::OpenCl, 1024)];
    let least = least.map(|(dialect, parameter_bytes)| strict_emulator(dialect, parameter_bytes));
    devices().iter().chain(&least).try_for_each(assert_wide_cells_shift)
}

#[test]
fn plain_marching_and_streaming_kernels_fit_into_few_parameters() -> Result<()> {
    let expected = mixed(&Device::open("reference")?)?;
    for device in [Dialect::Cuda, Dialect::OpenCl].map(cramped) {
        for (plan, kind) in plans().iter().zip(["plain", "marching", "streaming"]) {
            force_plan(&device, Some(plan.clone()));
            assert!(mixed(&device)? == expected, "{plan}");
            assert!(device.last_report().unwrap().kernels()[0].starts_with(kind));
        }
    }
    Ok(())
}

#[test]
fn patches_sweeps_scatters_and_reductions_fit_into_few_parameters() -> Result<()> {
    let run = |device: &Device| -> Result<_> {
        let (mut f, mut rows) = (field(device)?, Grid::from_fn(device, [9], |[i]| [i as f32; FEW])?);
        others(&mut f, &mut rows, &Points::from_vec(device, vec![[1.5, 2.25], [4.0, 30.5]])?)?;
        Ok((f.to_vec()?, rows.to_vec()?))
    };
    assert!(run(&cramped(Dialect::OpenCl))? == run(&Device::open("reference")?)?);
    Ok(())
}

#[test]
fn a_kernel_that_cannot_fit_is_refused() {
    let error = mixed(&strict_emulator(Dialect::OpenCl, 16)).unwrap_err();
    assert!(matches!(&error, Error::Device(text) if text.contains("only 16 bytes of parameters")), "{error}");
}
