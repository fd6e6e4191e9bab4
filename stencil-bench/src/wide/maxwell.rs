//! Yee's scheme with CPML slabs, a u8 material index, a dipole, and a running DFT of the tangential fields on a plane.

use super::survey::ricker;
use super::{Call, Scale};
use stencil_runtime::{Device, Grid, Result, stencil};

const FREQUENCIES: usize = 8;
/// Permittivity, and loss in half a step.
const MATERIALS: [(f32, f32); 4] = [(1.0, 0.0), (2.1, 0.0), (12.1, 0.0), (4.0, 0.05)];

stencil! {
    const DT: f32 = 0.5;
    type Vector = Grid<[f32; 3], 3>;
    /// The two auxiliary fields of both faces of one axis: the low slab, then the high one.
    type Slabs = Grid<[f32; 2], 3>;

    /// A silicon guide on oxide, beside a lossy block.
    fn model(material: &mut Grid<u8, 3>) -> Result<()> {
        let [n, _, _] = material.shape();
        forall (i, j, k) in material {
            let (x, y, z) = (8 * i / n, 8 * j / n, 8 * k / n);
            material = if z < 3 { 1 } else if z == 3 && (y == 3 || y == 4) { 2 } else if x == 5 && y == 5 && z == 4 { 3 } else { 0 };
        }
        Ok(())
    }

    fn simulate(
        #[boundary(constant(0.0))] e: &mut Vector,
        #[boundary(constant(0.0))] h: &mut Vector,
        material: &Grid<u8, 3>,
        #[boundary(clamp)] table: &Grid<[f32; 2], 1>,
        decay_e: &Grid<f32, 1>,
        decay_h: &Grid<f32, 1>,
        w: usize,
        pulse: &Grid<f32, 1>,
        omega: &Grid<f32, 1>,
        dft: &mut Grid<[[f32; 2]; 4], 3>,
    ) -> Result<()> {
        let ([nx, ny, nz], [steps]) = (e.shape(), pulse.shape());
        let device = material.device();
        let mut ex: Slabs = Grid::zeros(device, [2 * w, ny, nz])?;
        let mut ey: Slabs = Grid::zeros(device, [nx, 2 * w, nz])?;
        let mut ez: Slabs = Grid::zeros(device, [nx, ny, 2 * w])?;
        let (mut hx, mut hy, mut hz) = (ex.try_clone()?, ey.try_clone()?, ez.try_clone()?);
        forall (i, j, k) in e { (e, h) = ([0.0; 3], [0.0; 3]); }
        forall (f, j, k) in dft { dft = [[0.0; 2]; 4]; }
        for t in 0..steps {
            forall (i, j, k) in h {
                let (dx, dy, dz) = (d1_forward::<2>(e, i), d1_forward::<2>(e, j), d1_forward::<2>(e, k));
                h -= DT * [dy[2] - dz[1], dz[0] - dx[2], dx[1] - dy[0]];
            }
            for side in 0..2 {
                let (x, y, z) = (side * (nx - 2 * w), side * (ny - 2 * w), side * (nz - 2 * w));
                forall (i, j, k) in (side * w..side * w + w, 0..ny, 0..nz) {
                    let (d, b) = (d1_forward::<2>(e[i + x, j, k], i), decay_h[i]);
                    hx = b * hx + (b - 1.0) * [d[2], d[1]];
                    h[i + x, j, k][1] += DT * hx[0];
                    h[i + x, j, k][2] -= DT * hx[1];
                }
                forall (i, j, k) in (0..nx, side * w..side * w + w, 0..nz) {
                    let (d, b) = (d1_forward::<2>(e[i, j + y, k], j), decay_h[j]);
                    hy = b * hy + (b - 1.0) * [d[0], d[2]];
                    h[i, j + y, k][2] += DT * hy[0];
                    h[i, j + y, k][0] -= DT * hy[1];
                }
                forall (i, j, k) in (0..nx, 0..ny, side * w..side * w + w) {
                    let (d, b) = (d1_forward::<2>(e[i, j, k + z], k), decay_h[k]);
                    hz = b * hz + (b - 1.0) * [d[1], d[0]];
                    h[i, j, k + z][0] += DT * hz[0];
                    h[i, j, k + z][1] -= DT * hz[1];
                }
            }
            forall (i, j, k) in e {
                let (dx, dy, dz) = (d1_backward::<2>(h, i), d1_backward::<2>(h, j), d1_backward::<2>(h, k));
                let [keep, gain] = table[material];
                e = keep * e + gain * [dy[2] - dz[1], dz[0] - dx[2], dx[1] - dy[0]];
            }
            for side in 0..2 {
                let (x, y, z) = (side * (nx - 2 * w), side * (ny - 2 * w), side * (nz - 2 * w));
                forall (i, j, k) in (side * w..side * w + w, 0..ny, 0..nz) {
                    let (d, b, gain) = (d1_backward::<2>(h[i + x, j, k], i), decay_e[i], table[material[i + x, j, k]][1]);
                    ex = b * ex + (b - 1.0) * [d[2], d[1]];
                    e[i + x, j, k][1] -= gain * ex[0];
                    e[i + x, j, k][2] += gain * ex[1];
                }
                forall (i, j, k) in (0..nx, side * w..side * w + w, 0..nz) {
                    let (d, b, gain) = (d1_backward::<2>(h[i, j + y, k], j), decay_e[j], table[material[i, j + y, k]][1]);
                    ey = b * ey + (b - 1.0) * [d[0], d[2]];
                    e[i, j + y, k][2] -= gain * ey[0];
                    e[i, j + y, k][0] += gain * ey[1];
                }
                forall (i, j, k) in (0..nx, 0..ny, side * w..side * w + w) {
                    let (d, b, gain) = (d1_backward::<2>(h[i, j, k + z], k), decay_e[k], table[material[i, j, k + z]][1]);
                    ez = b * ez + (b - 1.0) * [d[1], d[0]];
                    e[i, j, k + z][0] -= gain * ez[0];
                    e[i, j, k + z][1] += gain * ez[1];
                }
            }
            e[nx / 2, ny / 2, nz / 2][1] += pulse[t];
            forall (f, j, k) in dft {
                let phase = omega[f] * t as f32;
                let (e, h) = (e[nx / 2 + 3, j, k], h[nx / 2 + 3, j, k]);
                let tangential = [e[1], e[2], h[1], h[2]];
                for c in 0..4 { dft[c] += tangential[c] * [phase.cos(), -phase.sin()]; }
            }
        }
        Ok(())
    }

    fn power(dft: &Grid<[[f32; 2]; 4], 3>) -> Result<f64> {
        let mut total: f64 = 0.0;
        forall (f, j, k) in dft {
            for c in 0..4 { total += (dft[c][0] as f64).powi(2) + (dft[c][1] as f64).powi(2); }
        }
        Ok(total)
    }
}

pub(super) fn prepare(device: &Device, scale: Scale) -> Result<Call> {
    let (n, w, steps) = scale.pick([(10, 2, 8), (192, 10, 30), (512, 10, 250)]);
    let (mut e, mut h) = (Grid::zeros(device, [n; 3])?, Grid::zeros(device, [n; 3])?);
    let (mut material, mut dft) = (Grid::zeros(device, [n; 3])?, Grid::zeros(device, [FREQUENCIES, n, n])?);
    model(&mut material)?;
    let coefficients = MATERIALS.map(|(epsilon, loss)| [(1.0 - loss) / (1.0 + loss), DT / epsilon / (1.0 + loss)]);
    let (table, pulse) = (Grid::from_vec(device, [4], coefficients.to_vec())?, ricker(device, steps)?);
    let decay = |half: f32| {
        Grid::from_fn(device, [2 * w], |[i]| {
            (-1.6 * ((i as f32 + half - w as f32 + 0.25).abs() / w as f32).powi(3)).exp()
        })
    };
    let (decay_e, decay_h) = (decay(0.0)?, decay(0.5)?);
    let omega = Grid::from_fn(device, [FREQUENCIES], |[f]| 0.1 + 0.02 * f as f32)?;
    Ok(Box::new(move || {
        simulate(&mut e, &mut h, &material, &table, &decay_e, &decay_h, w, &pulse, &omega, &mut dft)?;
        power(&dft)
    }))
}
