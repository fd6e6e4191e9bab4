//! Programs that the model's constants were not fitted to.

use stencil_runtime::{Grid, Result, stencil};

stencil! {
    pub fn gray_scott(
        #[boundary(periodic)] u: &mut Grid<f32, 2>,
        #[boundary(periodic)] v: &mut Grid<f32, 2>,
        steps: usize,
    ) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u {
                let reaction = u * v * v;
                (u, v) = (
                    u + 0.16 * laplace::<2>(u) - reaction + 0.035 * (1.0 - u),
                    v + 0.08 * laplace::<2>(v) + reaction - 0.095 * v,
                );
            }
        }
        Ok(())
    }

    /// Shallow water on a staggered grid.
    pub fn shallow_water(h: &mut Grid<f64, 2>, u: &mut Grid<f64, 2>, v: &mut Grid<f64, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in h.interior(1) {
                u -= 0.01 * (h[i, j + 1] - h);
                v -= 0.01 * (h[i + 1, j] - h);
            }
            forall (i, j) in h.interior(1) {
                let (east, south) = (u * (h + h[i, j + 1]), v * (h + h[i + 1, j]));
                h -= 0.005 * (east - east[i, j - 1] + south - south[i - 1, j]);
            }
        }
        Ok(())
    }

    pub fn sobel(edges: &mut Grid<f32, 2>, #[boundary(clamp)] image: &Grid<f32, 2>) -> Result<()> {
        forall (i, j) in edges {
            let across = image[i, j + 1] - image[i, j - 1];
            let down = image[i + 1, j] - image[i - 1, j];
            let x = across[i - 1, j] + 2.0 * across + across[i + 1, j];
            let y = down[i, j - 1] + 2.0 * down + down[i, j + 1];
            edges = (x * x + y * y).sqrt();
        }
        Ok(())
    }

    /// Perona and Malik's diffusion, which spares edges.
    pub fn perona_malik(u: &mut Grid<f32, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) {
                let (across, down) = (u[i, j + 1] - u, u[i + 1, j] - u);
                let (east, south) = (across / (1.0 + 4.0 * across * across), down / (1.0 + 4.0 * down * down));
                u += 0.2 * (east - east[i, j - 1] + south - south[i - 1, j]);
            }
        }
        Ok(())
    }

    pub fn cahn_hilliard(#[boundary(periodic)] c: &mut Grid<f64, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in c {
                let potential = c * c * c - c - 0.5 * laplace::<2>(c);
                c += 0.01 * laplace::<2>(potential);
            }
        }
        Ok(())
    }

    /// An acoustic wave in velocity and pressure, to fourth order.
    pub fn staggered_wave(p: &mut Grid<f32, 2>, u: &mut Grid<f32, 2>, v: &mut Grid<f32, 2>, stiffness: &Grid<f32, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in p.interior(2) {
                u += 0.2 * d1_forward::<4>(p, j);
                v += 0.2 * d1_forward::<4>(p, i);
                p += stiffness * (d1_backward::<4>(u, j) + d1_backward::<4>(v, i));
            }
        }
        Ok(())
    }

    pub fn seed_life(cells: &mut Grid<i32, 2>, noise: &Grid<f32, 2>) -> Result<()> {
        forall (i, j) in cells { cells = (noise > 0.6) as i32; }
        Ok(())
    }

    pub fn life(cells: &mut Grid<i32, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in cells.interior(1) {
                let row = cells[i, j - 1] + cells + cells[i, j + 1];
                let all = row[i - 1, j] + row + row[i + 1, j];
                cells = (all == 3 || (all == 4 && cells == 1)) as i32;
            }
        }
        Ok(())
    }

    /// Maxwell's equations on Yee's grid.
    pub fn yee(e: &mut Grid<[f32; 3], 3>, h: &mut Grid<[f32; 3], 3>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j, k) in e.interior(1) {
                let [a, b, c] = [e[i + 1, j, k] - e, e[i, j + 1, k] - e, e[i, j, k + 1] - e];
                h -= 0.3 * [b[2] - c[1], c[0] - a[2], a[1] - b[0]];
                let [a, b, c] = [h - h[i - 1, j, k], h - h[i, j - 1, k], h - h[i, j, k - 1]];
                e += 0.3 * [b[2] - c[1], c[0] - a[2], a[1] - b[0]];
            }
        }
        Ok(())
    }

    pub fn seed_field(field: &mut Grid<[f32; 3], 3>, noise: &Grid<f32, 3>) -> Result<()> {
        forall (i, j, k) in field { field = [noise, 1.0 - noise, noise * noise]; }
        Ok(())
    }

    /// The residual of a Helmholtz equation with a coefficient that varies.
    pub fn helmholtz(residual: &mut Grid<f64, 3>, u: &Grid<f64, 3>, b: &Grid<f64, 3>, source: &Grid<f64, 3>) -> Result<()> {
        forall (i, j, k) in u.interior(1) {
            let x = (b + b[i + 1, j, k]) * (u[i + 1, j, k] - u);
            let y = (b + b[i, j + 1, k]) * (u[i, j + 1, k] - u);
            let z = (b + b[i, j, k + 1]) * (u[i, j, k + 1] - u);
            residual = source - 0.7 * u + 0.5 * (x - x[i - 1, j, k] + y - y[i, j - 1, k] + z - z[i, j, k - 1]);
        }
        Ok(())
    }

    /// The horizontal diffusion of a weather model: fourth order, with limited fluxes.
    pub fn horizontal_diffusion(smooth: &mut Grid<f64, 3>, u: &Grid<f64, 3>, strength: &Grid<f64, 3>) -> Result<()> {
        forall (k, i, j) in u.interior([0, 2, 2]) {
            let curvature = 4.0 * u - (u[k, i - 1, j] + u[k, i + 1, j] + u[k, i, j - 1] + u[k, i, j + 1]);
            let (x, y) = (curvature[k, i + 1, j] - curvature, curvature[k, i, j + 1] - curvature);
            let x = if x * (u[k, i + 1, j] - u) > 0.0 { 0.0 } else { x };
            let y = if y * (u[k, i, j + 1] - u) > 0.0 { 0.0 } else { y };
            smooth = u - strength * (x - x[k, i - 1, j] + y - y[k, i, j - 1]);
        }
        Ok(())
    }

    pub fn vorticity(size: &mut Grid<f32, 3>, #[boundary(periodic)] v: &Grid<[f32; 3], 3>) -> Result<()> {
        forall (i, j, k) in size {
            let [a, b, c] = [d1::<6>(v, i), d1::<6>(v, j), d1::<6>(v, k)];
            let curl = [b[2] - c[1], c[0] - a[2], a[1] - b[0]];
            size = (curl[0] * curl[0] + curl[1] * curl[1] + curl[2] * curl[2]).sqrt();
        }
        Ok(())
    }

    pub fn allen_cahn(phase: &mut Grid<f64, 3>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j, k) in phase.interior(2) {
                phase += 0.05 * (laplace::<4>(phase) + phase - phase * phase * phase);
            }
        }
        Ok(())
    }
}
