//! Cuts and strategies really make other kernels.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use stencil_runtime::testing::kernel::Dialect;
use stencil_runtime::testing::plan::{Cut, Mapping, March, Plan, Strategy};
use stencil_runtime::testing::{emulator, force_plan};
use stencil_runtime::{Device, Grid, Result, stencil};

stencil! {
    fn couple(#[boundary(mirror)] u: &mut Grid<f64, 3>, v: &mut Grid<f64, 3>) -> Result<()> {
        for _ in 0..2 {
            forall (i, j, k) in v.interior(1) {
                let (a, b) = (laplace::<4>(u), laplace::<2>(v));
                (u, v) = (u + a / (2.0 + b * b), v - a * b);
            }
        }
        Ok(())
    }
}

fn coupled(device: &Device) -> Result<[Vec<f64>; 2]> {
    let grid = |n: usize| Grid::from_fn(device, [7, 6, 11], |[i, j, k]| ((n * i + j * j + 3 * k) % 13) as f64 / 16.0);
    let (mut u, mut v) = (grid(2)?, grid(5)?);
    couple(&mut u, &mut v)?;
    Ok([u.to_vec()?, v.to_vec()?])
}

pub fn marching(strategy: Strategy) -> March {
    let buffering = vec![strategy];
    March {
        walk: Some(0),
        cells: 2,
        rows: 2,
        block: [4, 2],
        resident: 1,
        unroll: 1,
        chunk: 4,
        prefetch: false,
        computes_planes: false,
        buffering,
    }
}

fn plan(strategy: Strategy) -> Plan {
    Plan::uniform(1, Mapping::March(marching(strategy)))
}

#[test]
fn each_strategy_has_a_kernel_of_its_own() -> Result<()> {
    let sources = Arc::new(Mutex::new(BTreeSet::new()));
    let seen = sources.clone();
    let device = emulator(Dialect::Cuda, move |module| _ = seen.lock().unwrap().insert(module.source.clone()));
    for strategy in Strategy::ALL {
        force_plan(&device, Some(plan(strategy)));
        assert_eq!(coupled(&device)?, coupled(&Device::open("reference")?)?, "{strategy:?}");
    }
    assert_eq!(sources.lock().unwrap().len(), Strategy::ALL.len());
    Ok(())
}

#[test]
fn a_value_crosses_a_cut_in_a_temporary_buffer() -> Result<()> {
    let peak = |pieces: &[u8], kernels: usize| {
        let (device, cuts) =
            (Device::open("emulator")?, vec![Cut { pieces: pieces.into(), outputs: None, stored: None }]);
        force_plan(&device, Some(Plan { cuts, ..plan(Strategy::PlaneAndQueue) }));
        assert_eq!(coupled(&device)?, coupled(&Device::open("reference")?)?);
        assert_eq!(device.last_report().unwrap().kernels().len(), kernels);
        Result::<usize>::Ok(device.peak_memory() / (7 * 6 * 11 * size_of::<f64>()).next_multiple_of(128))
    };
    // Both grids need a temporary while their neighbours are read; the second piece needs one and the value.
    assert_eq!([peak(&[], 1)?, peak(&[0, 1], 2)?, peak(&[1, 0], 2)?], [4; 3]);
    Ok(())
}
