//! The compressible Euler equations in a closed box: MUSCL with the HLLC solver, and Heun's method with an adaptive step.
//!
//! The spacing is 1. The picture is the density after a blast.

use crate::Output;
use std::ops::{Add, Mul, Sub};
use stencil_runtime::{Device, Grid, Result, stencil};

#[derive(clap::Args)]
pub struct Options {
    /// Cells along a side.
    #[arg(long, default_value_t = 320)]
    size: usize,
    /// In units of the side over the speed of sound around the blast.
    #[arg(long, default_value_t = 0.45)]
    time: f32,
    #[arg(long, default_value = "euler.png")]
    output: Output,
}

stencil! {
    const GAMMA: f32 = 1.4;
    const COURANT: f32 = 0.4;

    /// What is conserved; or its flux.
    #[cell]
    #[derive(Clone, Copy)]
    struct Gas { mass: f32, momentum: [f32; 2], energy: f32 }

    impl Add for Gas {
        type Output = Gas;
        #[point]
        fn add(self, b: Gas) -> Gas { Gas { mass: self.mass + b.mass, momentum: self.momentum + b.momentum, energy: self.energy + b.energy } }
    }

    impl Sub for Gas {
        type Output = Gas;
        #[point]
        fn sub(self, b: Gas) -> Gas { Gas { mass: self.mass - b.mass, momentum: self.momentum - b.momentum, energy: self.energy - b.energy } }
    }

    impl Mul<Gas> for f32 {
        type Output = Gas;
        #[point]
        fn mul(self, b: Gas) -> Gas { Gas { mass: self * b.mass, momentum: self * b.momentum, energy: self * b.energy } }
    }

    /// The primitive variables.
    #[derive(Clone, Copy)]
    struct Flow { density: f32, velocity: [f32; 2], pressure: f32 }

    impl Gas {
        #[point]
        fn flow(self) -> Flow {
            let velocity = self.momentum / self.mass;
            Flow { density: self.mass, velocity, pressure: (GAMMA - 1.0) * (self.energy - 0.5 * (self.momentum * velocity).sum()) }
        }
    }

    impl Flow {
        #[point]
        fn gas(self) -> Gas {
            let momentum = self.density * self.velocity;
            Gas { mass: self.density, momentum, energy: self.pressure / (GAMMA - 1.0) + 0.5 * (momentum * self.velocity).sum() }
        }

        #[point]
        fn sound(self) -> f32 { (GAMMA * self.pressure / self.density).sqrt() }

        #[point]
        fn flux(self, axis: usize) -> Gas {
            let mut flux = self.velocity[axis] * self.gas();
            flux.momentum[axis] += self.pressure;
            flux.energy += self.pressure * self.velocity[axis];
            flux
        }

        /// At the face between this cell and the one `ahead`.
        #[point]
        fn at_face(self, behind: Flow, ahead: Flow) -> Flow {
            Flow {
                density: limited(behind.density, self.density, ahead.density),
                velocity: [0, 1].map(|n| limited(behind.velocity[n], self.velocity[n], ahead.velocity[n])),
                pressure: limited(behind.pressure, self.pressure, ahead.pressure),
            }
        }
    }

    /// Half a cell ahead, with van Leer's slope.
    #[point]
    fn limited(behind: f32, own: f32, ahead: f32) -> f32 {
        let (back, forth) = (own - behind, ahead - own);
        if back * forth <= 0.0 { return own; }
        own + back * forth / (back + forth)
    }

    #[point]
    fn hllc(left: Flow, right: Flow, axis: usize) -> Gas {
        let (u, v) = (left.velocity[axis], right.velocity[axis]);
        let (slowest, fastest) = ((u - left.sound()).min(v - right.sound()), (u + left.sound()).max(v + right.sound()));
        let swept = [left.density * (slowest - u), right.density * (fastest - v)];
        let contact = (right.pressure - left.pressure + swept[0] * u - swept[1] * v) / (swept[0] - swept[1]);

        // Only the wave on the upwind side of the contact can cross the face.
        let (side, wave, swept) = if contact >= 0.0 { (left, slowest, swept[0]) } else { (right, fastest, swept[1]) };
        if wave * contact > 0.0 { return side.flux(axis); }
        let (gas, mut velocity) = (side.gas(), side.velocity);
        let energy = gas.energy / gas.mass + (contact - velocity[axis]) * (contact + side.pressure / swept);
        velocity[axis] = contact;
        let star = swept / (wave - contact) * Gas { mass: 1.0, momentum: velocity, energy };
        side.flux(axis) + wave * (star - gas)
    }

    /// What leaves a cell in a unit of time.
    #[point]
    fn outflow(gas: Field<Gas>, axes: [Axis; 2]) -> Gas {
        let [down, across] = [0, 1].map(|axis| {
            let [a, b, c, d] = [-1, 0, 1, 2].map(|cells| gas.flow().shift(axes[axis], cells));
            let flux = hllc(b.at_face(a, c), c.at_face(d, b), axis);
            flux - flux.shift(axes[axis], -1)
        });
        down + across
    }

    struct Chamber {
        /// The flow through a wall is reversed beyond it.
        #[boundary([reflect, odd_reflect(0.0), reflect, reflect], [reflect, reflect, odd_reflect(0.0), reflect])]
        gas: Grid<Gas, 2>,
        #[boundary([reflect, odd_reflect(0.0), reflect, reflect], [reflect, reflect, odd_reflect(0.0), reflect])]
        trial: Grid<Gas, 2>,
        time: f32,
    }

    impl Chamber {
        fn advance(&mut self, until: f32) -> Result<()> {
            while self.time < until {
                let mut fastest: f32 = 0.0;
                forall (i, j) in self.gas {
                    let flow = self.gas.flow();
                    fastest = fastest.max(flow.velocity.map(|v| v.abs()).max() + flow.sound());
                }
                let dt = (COURANT / fastest).min(until - self.time);
                forall (i, j) in self.gas {
                    self.trial = self.gas - dt * outflow(self.gas, [i, j]);
                    self.gas = 0.5 * (self.gas + self.trial - dt * outflow(self.trial, [i, j]));
                }
                self.time += dt;
            }
            Ok(())
        }

        fn density(&self) -> Result<Grid<f32, 2>> {
            let mut density: Grid<f32, 2> = Grid::zeros(self.gas.device(), self.gas.shape())?;
            forall (i, j) in density { density = self.gas.mass; }
            Ok(density)
        }
    }
}

/// Gas at rest, with the density and the pressure that `state` gives.
fn chamber(device: &Device, shape: [usize; 2], state: impl Fn([usize; 2]) -> (f32, f32)) -> Result<Chamber> {
    let gas = Grid::from_fn(device, shape, |index| {
        let (density, pressure) = state(index);
        Flow { density, velocity: [0.0; 2], pressure }.gas()
    })?;
    Ok(Chamber { trial: gas.zeros_like()?, gas, time: 0.0 })
}

pub fn run(device: &Device, Options { size, time, output }: Options) -> anyhow::Result<()> {
    let mut chamber = chamber(device, [size; 2], |index| {
        let [y, x] = index.map(|index| index as f32 / size as f32);
        (GAMMA, if (y - 0.62).hypot(x - 0.3) < 0.1 { 30.0 } else { 1.0 })
    })?;
    let until = time * size as f32;
    anyhow::ensure!(until.is_finite(), "the time must be finite");
    crate::with_progress(100, |percent| chamber.advance(until * percent.end as f32 / 100.0))?;
    output.save(&chamber.density()?)
}

#[test]
fn sods_tube_has_the_published_plateaus_along_either_axis_and_walls_keep_the_mass() -> Result<()> {
    for shape in [[1, 200], [200, 1]] {
        let mut tube =
            chamber(&crate::test_device(), shape, |[i, j]| if i + j < 100 { (1.0, 1.0) } else { (0.125, 0.1) })?;
        tube.advance(0.2 * 200.0)?;
        let cells = tube.gas.to_vec()?;
        // The exact solution on either side of the contact, from Toro's table 4.3.
        for (cell, density) in [(118, 0.42632), (154, 0.26557)] {
            let flow = cells[cell].flow();
            let found = [flow.density, flow.velocity[0] + flow.velocity[1], flow.pressure];
            assert!(found.iter().zip([density, 0.92745, 0.30313]).all(|(a, b)| (a - b).abs() < 2e-3), "{found:?}");
        }
        tube.advance(200.0)?;
        let mass: f32 = tube.density()?.to_vec()?.iter().sum();
        assert!((mass - 112.5).abs() < 1e-3, "{mass}");
    }
    Ok(())
}
