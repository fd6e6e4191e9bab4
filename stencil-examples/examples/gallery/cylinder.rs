//! Flow past a cylinder in a channel, by the lattice Boltzmann method (D2Q9, one relaxation time).
//!
//! The geometry is that of Schäfer and Turek's benchmark (1996). The picture is the vorticity.

use crate::{Output, with_progress};
use anyhow::ensure;
use stencil_runtime::{Device, Grid, Result, stencil};

#[derive(clap::Args)]
pub struct Options {
    /// Cells across the cylinder.
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(4..))]
    diameter: u16,
    /// Of the diameter and the mean inflow. The benchmark has 20, which is steady, and 100, which sheds vortices.
    #[arg(long, default_value_t = 100.0)]
    reynolds: f32,
    /// How many diameters the inflow travels.
    #[arg(long, default_value_t = 70.0)]
    time: f32,
    #[arg(long, default_value = "cylinder.png")]
    output: Output,
}

/// The mean inflow, in cells for each step.
const SPEED: f32 = 0.05;

stencil! {
    /// Each population's move along the two axes, its weight, and the population that moves the other way.
    const MOVES: [[i64; 2]; 9] = [[0, 0], [0, 1], [0, -1], [1, 0], [-1, 0], [1, 1], [-1, -1], [1, -1], [-1, 1]];
    const WEIGHTS: [f32; 9] =
        [4.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 36.0, 1.0 / 36.0, 1.0 / 36.0, 1.0 / 36.0];
    const BACK: [usize; 9] = [0, 2, 1, 4, 3, 6, 5, 8, 7];

    /// The density and the velocity, of a fluid that is nearly incompressible.
    #[point]
    fn moments(f: [f32; 9]) -> (f32, [f32; 2]) {
        let (mut density, mut velocity) = (0.0, [0.0; 2]);
        for q in 0..9 {
            density += f[q];
            velocity += f[q] * [MOVES[q][0] as f32, MOVES[q][1] as f32];
        }
        (density, velocity)
    }

    #[point]
    fn equilibrium((density, [v, u]): (f32, [f32; 2])) -> [f32; 9] {
        let mut f = WEIGHTS;
        for q in 0..9 {
            let along = MOVES[q][0] as f32 * v + MOVES[q][1] as f32 * u;
            f[q] *= density + 3.0 * along + 4.5 * along * along - 1.5 * (u * u + v * v);
        }
        f
    }

    /// Populations bounce back from what is solid. The left wall moves, which makes it the inlet.
    fn advance(
        #[boundary(constant(0.0))] f: &mut Grid<[f32; 9], 2>,
        #[boundary(constant(1), (constant(1), constant(0)))] solid: &Grid<u8, 2>,
        (speed, relaxation): (f32, f32),
        steps: usize,
    ) -> Result<()> {
        let [rows, columns] = f.shape();
        for _ in 0..steps {
            forall (i, j) in f {
                let y = (i as f32 + 0.5) / rows as f32;
                let inflow = if j == 0 { 6.0 * speed * y * (1.0 - y) } else { 0.0 };
                let outflow = equilibrium((1.0, moments(f).1));
                let mut g = [0.0; 9];
                for q in 0..9 {
                    g[q] = if solid[i - MOVES[q][0], j - MOVES[q][1]] == 1 {
                        f[BACK[q]] + 6.0 * WEIGHTS[q] * MOVES[q][1].max(0) as f32 * inflow
                    } else if MOVES[q][1] < 0 && j == columns - 1 {
                        outflow[q]
                    } else {
                        f[i - MOVES[q][0], j - MOVES[q][1]][q]
                    };
                }
                f = if solid == 1 { WEIGHTS } else { g + relaxation * (equilibrium(moments(g)) - g) };
            }
        }
        Ok(())
    }

    /// The momentum that the cylinder takes from the fluid in a step: the lift, and the drag.
    fn force(f: &Grid<[f32; 9], 2>, solid: &Grid<u8, 2>) -> Result<[f32; 2]> {
        let mut total: [f32; 2] = [0.0; 2];
        forall (i, j) in f.interior(1) {
            let mut bounced = [0.0; 9];
            for q in 0..9 {
                if solid == 0 && solid[i + MOVES[q][0], j + MOVES[q][1]] == 1 { bounced[q] = f[q]; }
            }
            total += 2.0 * moments(bounced).1;
        }
        Ok(total)
    }

    /// Squeezed to between -1 and 1, and NaN where it is solid.
    fn vorticity(#[boundary(clamp)] f: &Grid<[f32; 9], 2>, solid: &Grid<u8, 2>, scale: f32) -> Result<Grid<f32, 2>> {
        let mut curl: Grid<f32, 2> = Grid::zeros(f.device(), f.shape())?;
        forall (i, j) in f {
            let [v, u] = moments(f).1;
            curl = if solid == 1 { f32::NAN } else { (scale * (d1::<2>(v, j) - d1::<2>(u, i))).tanh() };
        }
        Ok(curl)
    }
}

struct Flow {
    f: Grid<[f32; 9], 2>,
    solid: Grid<u8, 2>,
    /// The coefficients of lift and drag, after every `SAMPLE` steps.
    forces: Vec<[f32; 2]>,
}

const SAMPLE: usize = 20;

/// `length` and `time` are in diameters.
fn simulate(device: &Device, diameter: f32, length: f32, reynolds: f32, time: f32) -> anyhow::Result<Flow> {
    let shape = [4.1, length].map(|side| (side * diameter).round() as usize);
    let from_centre = |index: usize| (index as f32 + 0.5) / diameter - 2.0;
    let solid = Grid::from_fn(device, shape, |[i, j]| u8::from(from_centre(i).hypot(from_centre(j)) < 0.5))?;
    let (mut f, mut forces) = (Grid::from_fn(device, shape, |_| WEIGHTS)?, Vec::new());
    let relaxation = 1.0 / (0.5 + 3.0 * SPEED * diameter / reynolds);
    with_progress((time * diameter / SPEED) as usize, |steps| {
        for step in steps.filter(|step| step % SAMPLE == 0) {
            // A sudden start would leave sound ringing in the channel.
            let speed = SPEED * (step as f32 * SPEED / (0.3 * length * diameter)).powi(2).tanh();
            advance(&mut f, &solid, (speed, relaxation), SAMPLE)?;
            forces.push(force(&f, &solid)?.map(|force| 2.0 * force / (SPEED * SPEED * diameter)));
        }
        Ok(())
    })?;
    Ok(Flow { f, solid, forces })
}

pub fn run(device: &Device, Options { diameter, reynolds, time, output }: Options) -> anyhow::Result<()> {
    ensure!(reynolds > 0.0 && time >= 1.0, "the Reynolds number must be positive, and the time at least 1");
    let diameter = f32::from(diameter);
    let Flow { f, solid, forces } = simulate(device, diameter, 22.0, reynolds, time)?;
    let late = &forces[forces.len() * 3 / 4..];
    let drag = late.iter().map(|[_, drag]| drag).sum::<f32>() / late.len() as f32;
    ensure!(drag.is_finite(), "the flow has diverged: this Reynolds number needs a larger --diameter");
    println!("mean drag coefficient {drag:.2}{}", if reynolds == 20.0 { " (published: 5.58)" } else { "" });
    let rises: Vec<usize> = (1..late.len()).filter(|&n| late[n - 1][0] < 0.1 && late[n][0] >= 0.1).collect();
    if let [first, .., last] = rises[..] {
        let frequency = (rises.len() - 1) as f32 / ((last - first) * SAMPLE) as f32;
        println!("Strouhal number {:.3} (published: 0.295 to 0.305 at Re = 100)", frequency * diameter / SPEED);
    }
    output.save(&vorticity(&f, &solid, 0.4 * diameter / SPEED)?)
}

#[test]
fn the_drag_of_a_coarse_cylinder_is_near_the_published_one() -> anyhow::Result<()> {
    let forces = simulate(&crate::test_device(), 8.0, 6.0, 20.0, 8.0)?.forces;
    let [_, drag] = forces[forces.len() - 1];
    // A staircase of eight cells has about a tenth more drag than a circle, and the excess falls with the cells' size.
    assert!((drag / 5.58 - 1.0).abs() < 0.15, "{drag}");
    Ok(())
}
