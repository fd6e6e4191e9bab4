//! Generated code, kept so that a review shows what a change does to it. `INSTA_UPDATE=always` writes it anew.
//!
//! The other tests show that such code is right.

use std::sync::{Arc, Mutex};
use stencil_runtime::testing::kernel::Dialect;
use stencil_runtime::testing::plan::{Homes, Mapping, March, Plan, Strategy, Stream, Timing};
use stencil_runtime::testing::{emulator, force_plan};
use stencil_runtime::{Grid, Result, stencil};

stencil! {
    #[kernels(SMOOTH)]
    fn smooth(u: &mut Grid<f32, 2>, w: f32, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) {
                u = w * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]);
            }
        }
        Ok(())
    }

    #[kernels(PREFIX_SUMS)]
    fn prefix_sums(u: &mut Grid<i32, 2>) -> Result<()> {
        let [rows, columns] = u.shape();
        sweep (i, j) in (1..rows, 0..columns) {
            u += u[i - 1, j];
        }
        Ok(())
    }
}

/// The CUDA C of `smooth` under a plan.
fn specialised(plan: Plan) -> Result<String> {
    let source = Arc::new(Mutex::new(String::new()));
    let seen = source.clone();
    let device = emulator(Dialect::Cuda, move |module| seen.lock().unwrap().clone_from(&module.source));
    force_plan(&device, Some(plan));
    smooth(&mut Grid::zeros(&device, [40, 256])?, 0.25, 2)?;
    Ok(kernels(&source.lock().unwrap()))
}

/// Without the definitions that every module begins with.
fn kernels(source: &str) -> String {
    source[source.find("extern \"C\"").unwrap()..].to_owned()
}

#[test]
fn cuda() -> Result<()> {
    insta::assert_snapshot!("plain", kernels(&SMOOTH.cuda()));
    let buffering = vec![Strategy::Queue];
    let march = March {
        walk: Some(0),
        cells: 1,
        rows: 1,
        block: [128, 1],
        resident: 1,
        unroll: 1,
        chunk: 8,
        prefetch: false,
        computes_planes: false,
        buffering,
    };
    insta::assert_snapshot!("marching", specialised(Plan::uniform(1, Mapping::March(march)))?);
    let (timing, homes) = (Timing::Prompt, Homes { queue: 0, shuffle: 0, shared: 0, ring: 0 });
    let stream = Stream {
        walk: Some(0),
        cells: 1,
        rows: 1,
        warps: 1,
        resident: 1,
        ahead: 2,
        unroll: 1,
        chunk: 8,
        timing,
        homes,
    };
    insta::assert_snapshot!("streaming", specialised(Plan::uniform(2, Mapping::Stream(stream)))?);
    Ok(())
}

#[test]
fn rust() -> Result<()> {
    insta::assert_snapshot!("rows", SMOOTH.rust());
    insta::assert_snapshot!("sweep", PREFIX_SUMS.rust());
    let mut u = Grid::from_vec(&stencil_runtime::Device::open("cpu")?, [3, 1], vec![1, 2, 3])?;
    prefix_sums(&mut u)?;
    assert_eq!(u.to_vec()?, [1, 3, 6]);
    Ok(())
}
