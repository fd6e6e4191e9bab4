//! The Gray-Scott reaction `u + 2v -> 3v` on a torus, where `u` is fed in and `v` is drained. The picture is `v`.

use crate::{Output, with_progress};
use stencil_runtime::{Device, Grid, Result, stencil};

#[derive(clap::Args)]
pub struct Options {
    /// Cells along a side.
    #[arg(long, default_value_t = 384)]
    size: usize,
    #[arg(long, default_value_t = 0.037)]
    feed: f32,
    #[arg(long, default_value_t = 0.06)]
    kill: f32,
    #[arg(long, default_value_t = 12_000)]
    steps: usize,
    #[arg(long, default_value = "gray-scott.png")]
    output: Output,
}

stencil! {
    const DIFFUSIVITY: [f32; 2] = [0.2, 0.1];

    fn react(
        #[boundary(periodic)] u: &mut Grid<f32, 2>,
        #[boundary(periodic)] v: &mut Grid<f32, 2>,
        (feed, kill): (f32, f32),
        steps: usize,
    ) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u {
                let reaction = u * v * v;
                u += DIFFUSIVITY[0] * laplace::<2>(u) - reaction + feed * (1.0 - u);
                v += DIFFUSIVITY[1] * laplace::<2>(v) + reaction - (feed + kill) * v;
            }
        }
        Ok(())
    }
}

pub fn run(device: &Device, Options { size, feed, kill, steps, output }: Options) -> anyhow::Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let seeds: Vec<[f32; 2]> = (0..12).map(|_| [(); 2].map(|()| random.f32() * size as f32)).collect();
    let is_seeded = |[i, j]: [usize; 2]| seeds.iter().any(|[y, x]| (i as f32 - y).hypot(j as f32 - x) < 6.0);
    let mut u = Grid::from_fn(device, [size; 2], |index| if is_seeded(index) { 0.5 } else { 1.0 })?;
    let mut v = Grid::from_fn(device, [size; 2], |index| if is_seeded(index) { 0.25 } else { 0.0 })?;
    with_progress(steps, |steps| react(&mut u, &mut v, (feed, kill), steps.len()))?;
    output.save(&v)
}

#[test]
fn a_rough_mixture_settles_at_the_analytic_steady_state() -> Result<()> {
    let (device, feed, kill) = (crate::test_device(), 0.06_f32, 0.04);
    let mut u = Grid::from_fn(&device, [6, 6], |[i, _]| 0.2 + 0.05 * i as f32)?;
    let mut v = Grid::from_fn(&device, [6, 6], |[_, j]| 0.1 * j as f32 + 0.2)?;
    react(&mut u, &mut v, (feed, kill), 400)?;
    let steady_u = (1.0 - (1.0 - 4.0 * (feed + kill).powi(2) / feed).sqrt()) / 2.0;
    for (u, v) in u.to_vec()?.into_iter().zip(v.to_vec()?) {
        assert!((u - steady_u).abs() < 1e-5 && (v - (feed + kill) / steady_u).abs() < 1e-5, "{u} and {v}");
    }
    Ok(())
}
