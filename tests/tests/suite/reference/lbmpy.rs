//! Lattice Boltzmann flow in a periodic square, from lbmpy 2.0.

use std::array;

use stencil_runtime::{Device, Grid, Result, stencil};

use super::case::{Case, Tolerance::Absolute};

stencil! {
    const CI: [i64; 9] = [0, 0, 0, -1, 1, -1, 1, -1, 1];
    const CJ: [i64; 9] = [0, 1, -1, 0, 0, 1, 1, -1, -1];
    const W: [f64; 9] =
        [4.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 36.0, 1.0 / 36.0, 1.0 / 36.0, 1.0 / 36.0];

    #[point]
    fn moments(g: [f64; 9]) -> (f64, [f64; 2]) {
        let mut density = 0.0;
        let mut momentum = [0.0; 2];
        for q in 0..9 {
            density += g[q];
            momentum += g[q] * [CI[q] as f64, CJ[q] as f64];
        }
        (density, momentum / density)
    }

    #[point]
    fn equilibrium(density: f64, flow: [f64; 2]) -> [f64; 9] {
        let [u, v] = flow;
        let mut shares = W;
        for q in 0..9 {
            let along = CI[q] as f64 * u + CJ[q] as f64 * v;
            shares[q] *= 1.0 + 3.0 * along + 4.5 * along.powi(2) - 1.5 * (u * u + v * v);
        }
        density * shares
    }

    fn bgk(#[boundary(periodic)] f: &mut Grid<[f64; 9], 2>, omega: f64, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in f {
                let mut g = [0.0; 9];
                for q in 0..9 {
                    g[q] = f[i - CI[q], j - CJ[q]][q];
                }
                let (density, flow) = moments(g);
                f = g + omega * (equilibrium(density, flow) - g);
            }
        }
        Ok(())
    }
}

pub fn lbmpy_d2q9_bgk(device: &Device) -> Result<()> {
    let case = Case::open("lbmpy-d2q9-bgk", device);
    // In these files a population's number is the first axis.
    let (shape @ [_, n, m], planes) = case.read::<f64, 3>("in_f");
    let mut f = Grid::from_fn(device, [n, m], |[i, j]| array::from_fn(|q| planes[(q * n + i) * m + j]))?;
    bgk(&mut f, 1.6, 20)?;
    let cells = f.to_vec()?;
    let planes = (0..9).flat_map(|q| cells.iter().map(move |cell| cell[q]));
    case.compare_cells("f", shape, planes.collect(), Absolute(1e-13));
    Ok(())
}
