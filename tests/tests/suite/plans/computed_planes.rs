//! A marching block may compute the values that its cells share into planes, and no bit changes.

use super::compiles_slowly;
use super::pieces::marching;
use fastrand::Rng;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use stencil_runtime::testing::kernel::Dialect;
use stencil_runtime::testing::plan::{Mapping, March, Plan, Strategy};
use stencil_runtime::testing::{emulator, force_plan};
use stencil_runtime::{Device, Grid, Result, stencil};
use stencil_tests::{effort, float_bits, on_every_device};

type Cube = Grid<f32, 3>;

stencil! {
    /// A derivative along `n` of another, under rules.
    fn rotated(
        out: &mut Grid<f32, 3>,
        #[boundary(constant(0.5), periodic, odd_reflect(1.0))] u: &Grid<f32, 3>,
        #[boundary(clamp)] n: &Grid<f32, 3>,
    ) -> Result<f32> {
        forall (z, y, x) in out {
            let g = n * d1::<4>(u, z) + (1.0 - n) * d1::<2>(u, y) + n * n * d1::<4>(u, x);
            out += d1::<4>(n * g, z) + d1::<2>(g - n * g, y) + d1::<4>(g / (1.0 + n), x) + laplace::<6>(u);
        }
        Ok(0.0)
    }

    /// Without rules; its values are of two types, use indices and a gather, and are needed at corners and by a sum.
    fn lopsided(out: &mut Grid<f32, 3>, u: &Grid<f32, 3>, #[boundary(clamp)] n: &Grid<f32, 3>) -> Result<f32> {
        let mut total = 0.0;
        forall (z, y, x) in out.interior(3) {
            let wide = (u[z + 1, y, x] as f64 - u[z, y, x - 1] as f64 * (z + 2 * x) as f64).abs().sqrt();
            let count = ((u * 9.0) as i32 * 5 + (u[z, y + 1, x] * 7.0) as i32) as u8;
            let found = n[z, count % 4, x] * (u - u[z - 1, y, x]) + u;
            let mixed = (wide[z - 1, y + 2, x + 1] * wide[z + 1, y, x + 2]) as f32 + (count ^ count[z, y - 1, x - 2]) as f32;
            total += mixed;
            out = mixed + found[z - 2, y, x] * found[z, y + 1, x + 3];
        }
        Ok(total)
    }
}

type Program = fn(&mut Cube, &Cube, &Cube) -> Result<f32>;

fn bits(device: &Device, program: Program, shape: [usize; 3]) -> Result<Vec<u64>> {
    let grid =
        |stride: usize| Grid::from_fn(device, shape, |[z, y, x]| ((stride * z + y * y + 5 * x) % 23) as f32 / 8.0);
    let mut out = grid(1)?;
    let total = program(&mut out, &grid(3)?, &grid(7)?)?;
    Ok(out.to_vec()?.into_iter().chain([total]).map(float_bits).collect())
}

fn computing(march: March) -> Option<Plan> {
    Some(Plan::uniform(1, Mapping::March(March { computes_planes: true, ..march })))
}

#[test]
fn they_have_the_bits_of_the_interpreter() {
    on_every_device(|device| {
        let (mut random, most) = (Rng::with_seed(7), if compiles_slowly(device) { 2 } else { 4 });
        let trials = if device.name() == "emulator" { 24 } else { 4 };
        for program in [rotated as Program, lopsided].into_iter().cycle().take(trials * effort()) {
            let march = March {
                walk: Some(random.usize(0..3) / 2),
                cells: most.min(1 << random.u32(0..3)),
                rows: random.u32(1..most),
                block: [random.u32(1..=6), random.u32(1..=3)],
                chunk: random.u32(1..12),
                prefetch: random.bool(),
                buffering: (0..3).map(|_| Strategy::ALL[random.usize(..5)]).collect(),
                ..marching(Strategy::Loads)
            };
            let shape = [random.usize(5..14), random.usize(5..14), random.usize(16..30)];
            force_plan(device, computing(march.clone()));
            let wanted = bits(&Device::open("reference")?, program, shape)?;
            assert!(bits(device, program, shape)? == wanted, "{march:?} on {shape:?}");
        }
        Ok(())
    });
}

#[test]
fn they_take_shared_memory_of_their_own() -> Result<()> {
    let arrays = Arc::new(AtomicUsize::new(0));
    let seen = arrays.clone();
    let device =
        emulator(Dialect::Cuda, move |module| seen.store(module.source.matches("shared_memory + ").count(), Relaxed));
    for program in [rotated as Program, lopsided] {
        let counts =
            [Some(Plan::uniform(1, Mapping::March(marching(Strategy::Planes)))), computing(marching(Strategy::Planes))]
                .map(|plan| {
                    force_plan(&device, plan);
                    bits(&device, program, [8, 8, 16]).map(|_| arrays.load(Relaxed))
                });
        let [alone, together] = counts;
        assert!(together? >= alone? + 3);
    }
    Ok(())
}
