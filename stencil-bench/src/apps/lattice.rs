//! Lattice Boltzmann flow in a periodic box: each cell pulls its populations in, and relaxes them at one rate (BGK).

use std::array;
use std::ops::Range;

use stencil_runtime::{Device, Grid, Result, stencil};

use super::App;
use crate::check::probes;
use crate::field::noise;
use crate::problem::Expected;

const OMEGA: f32 = 1.6;

stencil! {
    const C9: [[i64; 2]; 9] = [[0, 0], [0, 1], [0, -1], [1, 0], [-1, 0], [1, 1], [-1, -1], [1, -1], [-1, 1]];
    const W9: [f32; 9] =
        [4.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 36.0, 1.0 / 36.0, 1.0 / 36.0, 1.0 / 36.0];

    const C19: [[i64; 3]; 19] = [
        [0, 0, 0],
        [0, 0, 1], [0, 0, -1], [0, 1, 0], [0, -1, 0], [1, 0, 0], [-1, 0, 0],
        [0, 1, 1], [0, -1, -1], [0, 1, -1], [0, -1, 1],
        [1, 0, 1], [-1, 0, -1], [1, 0, -1], [-1, 0, 1],
        [1, 1, 0], [-1, -1, 0], [1, -1, 0], [-1, 1, 0],
    ];
    const FACE: f32 = 1.0 / 18.0;
    const EDGE: f32 = 1.0 / 36.0;
    const W19: [f32; 19] = [
        1.0 / 3.0,
        FACE, FACE, FACE, FACE, FACE, FACE,
        EDGE, EDGE, EDGE, EDGE, EDGE, EDGE, EDGE, EDGE, EDGE, EDGE, EDGE, EDGE,
    ];

    /// Of a population whose velocity has the product `along` with the flow's.
    #[point]
    fn equilibrium(weight: f32, density: f32, along: f32, speed_squared: f32) -> f32 {
        weight * density * (1.0 + 3.0 * along + 4.5 * along * along - 1.5 * speed_squared)
    }

    fn d2q9(#[boundary(periodic)] f: &mut Grid<[f32; 9], 2>, omega: f32, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in f {
                let mut g = [0.0; 9];
                let mut density = 0.0;
                let mut momentum = [0.0; 2];
                for q in 0..9 {
                    g[q] = f[i - C9[q][0], j - C9[q][1]][q];
                    density += g[q];
                    for axis in 0..2 {
                        momentum[axis] += C9[q][axis] as f32 * g[q];
                    }
                }
                let [u, v] = momentum / density;
                for q in 0..9 {
                    let along = C9[q][0] as f32 * u + C9[q][1] as f32 * v;
                    g[q] += omega * (equilibrium(W9[q], density, along, u * u + v * v) - g[q]);
                }
                f = g;
            }
        }
        Ok(())
    }

    fn d3q19(#[boundary(periodic)] f: &mut Grid<[f32; 19], 3>, omega: f32, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j, k) in f {
                let mut g = [0.0; 19];
                let mut density = 0.0;
                let mut momentum = [0.0; 3];
                for q in 0..19 {
                    g[q] = f[i - C19[q][0], j - C19[q][1], k - C19[q][2]][q];
                    density += g[q];
                    for axis in 0..3 {
                        momentum[axis] += C19[q][axis] as f32 * g[q];
                    }
                }
                let [u, v, w] = momentum / density;
                for q in 0..19 {
                    let along = C19[q][0] as f32 * u + C19[q][1] as f32 * v + C19[q][2] as f32 * w;
                    g[q] += omega * (equilibrium(W19[q], density, along, u * u + v * v + w * w) - g[q]);
                }
                f = g;
            }
        }
        Ok(())
    }
}

/// The populations of `cell` after one more step.
fn expected<const Q: usize, const RANK: usize>(
    f: &Grid<[f32; Q], RANK>,
    (velocities, weights): ([[i64; RANK]; Q], [f32; Q]),
    cell: [usize; RANK],
) -> Result<[Expected; Q]> {
    let mut pulled = [0.0; Q];
    for (q, velocity) in velocities.iter().enumerate() {
        let behind = |axis: usize| (cell[axis] as i64 - velocity[axis]).rem_euclid(f.shape()[axis] as i64) as usize;
        pulled[q] = f64::from(f.get(array::from_fn(behind))?[q]);
    }
    let density: f64 = pulled.iter().sum();
    let momentum = |axis: usize| (0..Q).map(|q| velocities[q][axis] as f64 * pulled[q]).sum::<f64>();
    let flow: [f64; RANK] = array::from_fn(|axis| momentum(axis) / density);
    let along = |direction: [f64; RANK]| (0..RANK).map(|axis| direction[axis] * flow[axis]).sum::<f64>();
    Ok(array::from_fn(|q| {
        let (speed, at_rest) = (along(velocities[q].map(|step| step as f64)), f64::from(weights[q]) * density);
        let equilibrium = at_rest * (1.0 + 3.0 * speed + 4.5 * speed * speed - 1.5 * along(flow));
        let value = pulled[q] + f64::from(OMEGA) * (equilibrium - pulled[q]);
        // The density and the flow are sums of `Q` terms, and a dozen operations follow.
        Expected { value, tolerance: (2 * Q + 12) as f64 * f64::from(f32::EPSILON) * at_rest }
    }))
}

macro_rules! lattice {
    ($name:ident: $program:ident, $c:ident, $w:ident, $q:tt, $rank:tt, ($($outer:ident),+), side $side:literal) => {
        pub(super) struct $name(Grid<[f32; $q], $rank>);

        const _: () = {
            stencil! {
                /// A fluid at rest, with each population up to a twentieth off.
                fn fill(
                    f: &mut Grid<[f32; $q], $rank>,
                    weights: [f32; $q],
                    #[boundary(periodic)] noise: &Grid<f32, $rank>,
                ) -> Result<()> {
                    forall ($($outer),+, last) in f {
                        let mut g = weights;
                        for q in 0..$q {
                            g[q] *= 0.95 + noise[$($outer),+, last + q];
                        }
                        f = g;
                    }
                    Ok(())
                }

                /// Counts what is equal, so that a sum that loses terms cannot hide a difference.
                fn count_equal(a: &Grid<[f32; $q], $rank>, b: &Grid<[f32; $q], $rank>) -> Result<i64> {
                    let mut count: i64 = 0;
                    forall ($($outer),+, last) in a {
                        let mut equal: i64 = 0;
                        for q in 0..$q {
                            equal += (a[$($outer),+, last][q] == b[$($outer),+, last][q]) as i64;
                        }
                        count += equal;
                    }
                    Ok(count)
                }
            }

            impl App for $name {
                const SIDE: usize = $side;
                const BYTES: usize = 2 * size_of::<[f32; $q]>();

                fn start(device: &Device, side: usize) -> anyhow::Result<Self> {
                    let mut f = Grid::zeros(device, [side; $rank])?;
                    fill(&mut f, $w, &noise(device, [side; $rank], 1, 0.1)?)?;
                    Ok($name(f))
                }

                fn updates(&self) -> usize {
                    self.0.shape().iter().product()
                }

                fn advance(&mut self, steps: Range<usize>) -> Result<()> {
                    $program(&mut self.0, OMEGA, steps.len())
                }

                fn checked_step(&mut self, step: usize) -> anyhow::Result<()> {
                    let cells = probes(self.0.shape(), 1).map(|cell| Ok((cell, expected(&self.0, ($c, $w), cell)?)));
                    let cells: Vec<_> = cells.collect::<Result<_>>()?;
                    self.advance(step..step + 1)?;
                    for (cell, populations) in cells {
                        for (q, (expected, got)) in populations.iter().zip(self.0.get(cell)?).enumerate() {
                            expected.compare(format_args!("population {q} of cell {cell:?}"), got)?;
                        }
                    }
                    Ok(())
                }

                fn cells(&self) -> anyhow::Result<Vec<f32>> {
                    Ok(self.0.to_vec()?.into_flattened())
                }

                fn differences(&self, other: &Self) -> anyhow::Result<i64> {
                    Ok(($q * self.updates()) as i64 - count_equal(&self.0, &other.0)?)
                }
            }
        };
    };
}

lattice!(D2Q9: d2q9, C9, W9, 9, 2, (i), side 12288);
lattice!(D3Q19: d3q19, C19, W19, 19, 3, (i, j), side 384);
