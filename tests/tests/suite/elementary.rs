//! The elementary functions are accurate, and have the same bits on every engine and in every kind of loop.

use crate::language::line;
use crate::plans::pieces::marching;
use stencil_accuracy::{Float, Function, arguments};
use stencil_runtime::testing::plan::{Homes, Mapping, Plan, Strategy, Stream, Timing};
use stencil_runtime::testing::{Simd, cpu, force_plan};
use stencil_runtime::{Device, Grid, Real, Result, stencil};
use stencil_tests::{devices, effort, float_bits, on_every_device};

#[cfg(feature = "mpfr")]
#[test]
fn errors_are_within_their_bounds() -> Result<()> {
    fn check<T: Float>(function: Function, device: &Device) -> Result<()> {
        let arguments = arguments::<T>(function, 20_000 * effort(), 1);
        let worst = stencil_accuracy::Worst::of(function, &arguments, &function.of(device, &arguments)?);
        assert!(worst.ulps <= function.bound(), "{function:?}: {worst:?}");
        Ok(())
    }
    let device = Device::open("cpu")?;
    Function::ALL.iter().try_for_each(|&function| check::<f32>(function, &device).and(check::<f64>(function, &device)))
}

/// The tested devices, and the CPU with each width of vectors.
fn engines() -> Vec<Device> {
    devices().into_iter().chain(Simd::available().map(|simd| cpu(simd, None))).collect()
}

#[test]
fn every_engine_gives_the_same_bits() -> Result<()> {
    fn check<T: Float>(function: Function, interpreter: &Device, engines: &[Device]) -> Result<()> {
        // In order of size, so that some stretches take the shortcuts alone.
        let mut arguments = arguments::<T>(function, 3000 * effort(), 2);
        arguments.sort_by_key(|&[x, _]| float_bits(x.abs()));
        let wanted = function.of(interpreter, &arguments)?;
        for device in engines {
            for ((got, &wanted), arguments) in function.of(device, &arguments)?.into_iter().zip(&wanted).zip(&arguments)
            {
                assert!(
                    float_bits(got) == float_bits(wanted),
                    "{function:?} of {arguments:?} on {device:?} is {got:?}"
                );
            }
        }
        Ok(())
    }
    let (interpreter, engines) = (Device::open("reference")?, engines());
    Function::ALL.iter().try_for_each(|&function| {
        check::<f32>(function, &interpreter, &engines).and(check::<f64>(function, &interpreter, &engines))
    })
}

#[test]
fn exact_results_are_exact() -> Result<()> {
    fn check<T: Real>(device: &Device) -> Result<()> {
        let holds = |function: Function, cases: &mut dyn Iterator<Item = [f64; 3]>| {
            let (arguments, wanted): (Vec<_>, Vec<_>) = cases.map(|[x, y, z]| ([x, y].map(T::of), T::of(z))).unzip();
            function.of(device, &arguments).map(|got| assert_eq!(got, wanted, "{function:?}"))
        };
        let powers = || {
            (2..200_u32).flat_map(|x| (1..=6.min(24 / (x.ilog2() + 1))).map(move |n| [x, n, x.pow(n)].map(f64::from)))
        };
        holds(Function::Powf, &mut powers())?;
        holds(Function::Powf, &mut (1..4000).map(|n| [f64::from(n * n), 0.5, n.into()]))?;
        holds(Function::Log, &mut powers().map(|[x, n, power]| [power, x, n]))?;
        holds(Function::Log10, &mut (0..=10).map(|n| [10_u64.pow(n) as f64, 0.0, n.into()]))?;
        holds(Function::Log2, &mut (-149..128).map(|n| [2_f64.powi(n), 0.0, n.into()]))?;
        holds(Function::Exp2, &mut (-149..128).map(|n| [n.into(), 0.0, 2_f64.powi(n)]))?;
        holds(Function::Cbrt, &mut (-255..256).map(|n| [f64::from(n * n * n), 0.0, n.into()]))?;
        holds(Function::Hypot, &mut (1..800).map(|n| [3 * n, -4 * n, 5 * n].map(f64::from)))?;
        holds(Function::Exp, &mut [[0.0, 0.0, 1.0]].into_iter())?;
        holds(Function::Cos, &mut [[0.0, 0.0, 1.0]].into_iter())?;
        holds(Function::Sin, &mut [[std::f64::consts::FRAC_PI_2, 0.0, 1.0]].into_iter())?;
        holds(Function::Acos, &mut [[-1.0, 0.0, std::f64::consts::PI]].into_iter())?;
        holds(Function::Tanh, &mut [[25.0, 0.0, 1.0], [-1e30, 0.0, -1.0]].into_iter())
    }
    let device = Device::open("cpu")?;
    check::<f32>(&device).and(check::<f64>(&device))
}

stencil! {
    /// One value in three ways: folded by the compiler, computed by the host, and computed at a cell.
    fn three_ways(out: &mut Grid<[f64; 5], 1>, x: &Grid<f64, 1>, on_host: f64) -> Result<()> {
        forall i in out {
            let (sine, cosine) = x.sin_cos();
            out = [3.0_f64.ln(), on_host.ln(), x.ln(), sine - x.sin(), cosine - x.cos()];
        }
        Ok(())
    }

    fn kicked<T: Real>(#[boundary(periodic)] u: &mut Grid<T, 2>, v: &mut Grid<T, 2>, size: &Grid<T, 1>) -> Result<()> {
        for _ in 0..2 {
            forall (i, j) in v {
                v += (size[i] * v).cos() + size[i].sin();
                u = (size[i] * u[i, j + 1]).sin() + (-v * size[i]).exp().min(2.0) * (u[i - 1, j].abs() * size[i]).ln().max(-9.0);
            }
        }
        Ok(())
    }

    fn swept<T: Real>(u: &mut Grid<T, 2>, size: &Grid<T, 1>) -> Result<()> {
        sweep (i, j) in u.interior(1) { u += (size[i] * u[i - 1, j]).sin(); }
        Ok(())
    }
}

#[test]
fn the_compiler_and_the_host_compute_them_as_cells_do() {
    on_every_device(|device| {
        let mut out = Grid::zeros(device, [1])?;
        three_ways(&mut out, &line(device, &[3.0])?, 3.0)?;
        let [folded, on_host, at_cell, sine, cosine] = out.get([0])?;
        assert_eq!([folded, on_host, sine, cosine], [at_cell, at_cell, 0.0, 0.0]);
        Ok(())
    });
}

/// Loops that work in place must not do a cell twice when a shortcut fails them.
#[test]
fn unusual_arguments_change_no_other_cell() -> Result<()> {
    fn results<T: Real>(device: &Device, plan: Option<Plan>) -> Result<Vec<u64>> {
        let size = Grid::from_fn(device, [12], |[i]| T::of([1.0, 3e5, 0.0, 1e11, 90.0, 1e30][i % 6]))?;
        let start = || Grid::from_fn(device, [12, 70], |[i, j]| T::of((i * 7 + j * 3) as f64 % 11.0 / 9.0));
        let (mut u, mut v, mut w) = (start()?, start()?, start()?);
        force_plan(device, plan);
        kicked(&mut u, &mut v, &size)?;
        force_plan(device, None);
        swept(&mut w, &size)?;
        Ok([u.to_vec()?, v.to_vec()?, w.to_vec()?].concat().into_iter().map(float_bits).collect())
    }
    let both = |device: &Device, plan: Option<Plan>| {
        Ok::<_, stencil_runtime::Error>([results::<f32>(device, plan.clone())?, results::<f64>(device, plan)?])
    };
    let (timing, homes) = (Timing::Prompt, Homes::USUAL);
    let stream = Stream {
        walk: Some(0),
        cells: 2,
        rows: 1,
        warps: 1,
        resident: 1,
        ahead: 2,
        unroll: 1,
        chunk: 64,
        timing,
        homes,
    };
    let mappings = [Mapping::Stream(stream), Mapping::March(marching(Strategy::ReadOnly))];
    let wanted = both(&Device::open("reference")?, None)?;
    for device in engines() {
        for plan in mappings.clone().map(|mapping| Some(Plan::uniform(1, mapping))).into_iter().chain([None]) {
            assert!(both(&device, plan.clone())? == wanted, "{device:?} under {plan:?}");
        }
    }
    Ok(())
}
