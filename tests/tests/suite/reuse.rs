//! What users see of reuse, and deeply shared programs under every home of their shared values.

use fastrand::Rng;
use stencil_runtime::testing::kernel::Dialect;
use stencil_runtime::testing::plan::{Homes, Mapping, Plan, Stream, Timing};
use stencil_runtime::testing::{emulator, force_plan};
use stencil_runtime::{Device, Grid, Kernels, Operations, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    #[kernels(BLUR)]
    fn blur(v: &mut Grid<f32, 2>, u: &Grid<f32, 2>) -> Result<()> {
        forall (i, j) in v.interior(1) {
            let mut sum = 0.0;
            for di in -1..=1 {
                for dj in -1..=1 { sum += u[i + di, j + dj]; }
            }
            v = sum / 9.0;
        }
        Ok(())
    }

    #[kernels(SEPARABLE)]
    fn separable(v: &mut Grid<f32, 2>, u: &Grid<f32, 2>, down: [f32; 5], across: [f32; 5]) -> Result<()> {
        forall (i, j) in v.interior(2) {
            let mut sum = 0.0;
            for di in 0..5 {
                for dj in 0..5 { sum += down[di] * across[dj] * u[i + di - 2, j + dj - 2]; }
            }
            v = sum;
        }
        Ok(())
    }

    /// Two statements and two outputs that need one product, at different shifts.
    #[kernels(TWO_OUTPUTS)]
    fn two_outputs(a: &mut Grid<f32, 2>, b: &mut Grid<f32, 2>, u: &Grid<f32, 2>) -> Result<()> {
        forall (i, j) in u.interior(1) {
            a = (u[i + 1, j] * u[i + 1, j]).sqrt() - (u * u).sqrt();
            b = (u[i, j - 1] * u[i, j - 1]).sqrt();
        }
        Ok(())
    }
}

/// Windows, a table of rank one and a limited flux. Integers make every grouping give the same bits.
macro_rules! deeply_shared {
    ($flat:ident, $solid:ident, $kernels:ident $(, #[$($attribute:tt)*])?) => {
        stencil! {
            $(#[$($attribute)*])?
            #[kernels($kernels)]
            fn $flat(#[boundary(periodic, constant(7))] u: &mut Grid<u32, 2>, w: [u32; 3], steps: usize) -> Result<()> {
                for _ in 0..steps {
                    forall (i, j) in u.interior([0, 1]) {
                        let (mut sum, mut top) = (0, u);
                        for d in -4..=4 {
                            for e in -6..=5 { if e.abs() < 6 - d.abs() || d == 4 { sum += u[i + d, j + e]; } }
                            top = top.max(u[i + d, j - 2]).max(u[i + d, j + 3]);
                        }
                        for d in 0..3 {
                            for e in 0..3 { sum -= w[d] * w[2 - e] * u[i - d, j + 2 * e]; }
                        }
                        u = sum ^ top;
                    }
                }
                Ok(())
            }

            $(#[$($attribute)*])?
            fn $solid(u: &mut Grid<u32, 3>, w: [u32; 3], steps: usize) -> Result<()> {
                for _ in 0..steps {
                    forall (i, j, k) in u.interior(2) {
                        let flux = (u * u).min(w[0] * u[i, j + 1, k - 1]) + j as u32;
                        let mut sum = flux[i + 1, j, k + 2] - flux[i - 1, j - 2, k];
                        for d in -1..=1 {
                            for e in -2..=2 { sum += w[e.abs()] * u[i + d, j + e, k - 1] + w[e.abs()] * u[i + d, j + e, k + 1]; }
                        }
                        u = sum + flux;
                    }
                }
                Ok(())
            }
        }
    };
}

deeply_shared!(flat, solid, FLAT);
deeply_shared!(flat_alone, solid_alone, FLAT_ALONE, #[reuse(off)]);

fn counts(kernels: Kernels) -> [usize; 3] {
    let Operations { written, compiled } = kernels.operations();
    [written, compiled, kernels.fewest_operations()]
}

#[test]
fn operations_are_counted_before_and_after() {
    assert_eq!([BLUR, SEPARABLE, TWO_OUTPUTS].map(counts), [[9, 5, 5], [49, 18, 18], [7, 3, 3]]);
    let ([written, on, _], [same, off, _]) = (counts(FLAT), counts(FLAT_ALONE));
    assert!(written == same && off == written && 2 * on < written, "{written}, {on}, {off}");
}

#[test]
fn the_picture_in_the_manual_is_of_the_compiled_blur() {
    assert_eq!(BLUR.overlap_graph().trim(), include_str!("../../../docs/blur.dot").trim());
    assert!(FLAT.overlap_graph().contains("cluster") && !FLAT_ALONE.overlap_graph().contains("cluster"));
}

#[test]
fn shared_programs_compute_what_was_written() {
    on_every_device(|device| {
        let u = Grid::from_fn(device, [5, 5], |[i, j]| (9 * (i * i + j)) as f32)?;
        let (mut a, mut b) = (Grid::zeros(device, [5, 5])?, Grid::zeros(device, [5, 5])?);
        blur(&mut a, &u)?;
        separable(&mut b, &u, [0.0, 1.0, 0.0, 0.0, 2.0], [3.0, 0.0, 0.0, 5.0, 0.0])?;
        assert_eq!([a.get([2, 2])?, b.get([2, 2])?], [60.0, 9.0 * (3.0 + 20.0 + 96.0 + 190.0)]);
        two_outputs(&mut a, &mut b, &u)?;
        assert_eq!([a.get([2, 2])?, b.get([2, 2])?], [45.0, 45.0]);
        Ok(())
    });
}

type Program<const RANK: usize> = fn(&mut Grid<u32, RANK>, [u32; 3], usize) -> Result<()>;

/// Each shape has tiles in the core, and ends in the middle of an unrolled trip.
fn compare_homes<const RANK: usize>(programs: [Program<RANK>; 2], shape: [usize; RANK]) -> Result<()> {
    let run = |program: Program<RANK>, device: &Device| {
        let mut random = Rng::with_seed(1);
        let mut u = Grid::from_vec(device, shape, (0..shape.iter().product()).map(|_| random.u32(..)).collect())?;
        program(&mut u, [3, 11, 29], 2).and_then(|()| u.to_vec())
    };
    let written = run(programs[0], &Device::open("reference:written")?)?;
    assert!(run(programs[0], &Device::open("cpu")?)? == written);
    let choices = [(0, [0, 0, 0]), (0, [0, 3, 12]), (0, [3, 0, 99]), (0, [99, 99, 0]), (1, [0, 0, 12])];
    for (number, (program, [queue, shuffle, shared])) in (0..).zip(choices) {
        let device = emulator([Dialect::Cuda, Dialect::OpenCl][number as usize % 2], |_| {});
        let (homes, timing) =
            (Homes { queue, shuffle, shared, ring: 0 }, [Timing::Prompt, Timing::Deferred][number as usize / 3]);
        let (depth, cells, unroll) = (2 - number % 2, if RANK == 2 { 2 } else { 1 }, 1 + number % 3);
        let stream =
            Stream { walk: Some(0), cells, rows: 3, warps: 4, resident: 1, ahead: 3, unroll, chunk: 23, timing, homes };
        force_plan(&device, Some(Plan::uniform(depth, Mapping::Stream(stream))));
        assert!(run(programs[program], &device)? == written, "{stream:?}");
    }
    Ok(())
}

#[test]
fn no_home_changes_a_bit() -> Result<()> {
    compare_homes([flat, flat_alone], [75, 150])?;
    compare_homes([solid, solid_alone], [26, 22, 68])
}
