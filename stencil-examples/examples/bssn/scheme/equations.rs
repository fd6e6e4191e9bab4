//! The right-hand side.
//!
//! The metric of a slice is `g / w²`, where `g` has determinant 1, and its extrinsic curvature is
//! `(a + g k / 3) / w²`, where `a` has no trace. Indices are raised with the inverse of `g`. In a derivative such as
//! `d_shift[j][i]`, the first index is the direction.

use stencil_runtime::{Grid, Result, stencil};

use super::Settings;

stencil! {
    /// How many numbers are evolved at each point.
    pub const FIELDS: usize = 24;
    /// The place of the conformal factor `w` among them.
    pub const W: usize = 0;
    /// Of the conformal metric `g`, which is symmetric.
    pub const G: [[usize; 3]; 3] = [[1, 2, 3], [2, 4, 5], [3, 5, 6]];
    /// Of the trace `k` of the extrinsic curvature.
    pub const K: usize = 7;
    /// Of the rest of it, `a`, which is symmetric.
    pub const A: [[usize; 3]; 3] = [[8, 9, 10], [9, 11, 12], [10, 12, 13]];
    /// Of the contracted Christoffel symbols of `g`.
    pub const GAMMA: [usize; 3] = [14, 15, 16];
    /// Of the lapse.
    pub const LAPSE: usize = 17;
    /// Of the shift.
    pub const SHIFT: [usize; 3] = [18, 19, 20];
    /// Of the vector that drives the shift.
    pub const DRIVER: [usize; 3] = [21, 22, 23];

    type Fields = [f64; FIELDS];
    type Vector = [f64; 3];
    type Matrix = [Vector; 3];

    #[point]
    fn vector(u: Fields, places: [usize; 3]) -> Vector {
        [u[places[0]], u[places[1]], u[places[2]]]
    }

    #[point]
    fn matrix(u: Fields, places: [[usize; 3]; 3]) -> Matrix {
        [vector(u, places[0]), vector(u, places[1]), vector(u, places[2])]
    }

    /// A symmetric matrix, from its upper triangle.
    #[point]
    fn symmetric(m: Matrix) -> Matrix {
        [m[0], [m[0][1], m[1][1], m[1][2]], [m[0][2], m[1][2], m[2][2]]]
    }

    #[point]
    fn transposed(m: Matrix) -> Matrix {
        [[m[0][0], m[1][0], m[2][0]], [m[0][1], m[1][1], m[2][1]], [m[0][2], m[1][2], m[2][2]]]
    }

    #[point]
    fn dot(p: Vector, q: Vector) -> f64 {
        p[0] * q[0] + p[1] * q[1] + p[2] * q[2]
    }

    #[point]
    fn times(m: Matrix, v: Vector) -> Vector {
        [dot(m[0], v), dot(m[1], v), dot(m[2], v)]
    }

    /// `p[i][j] q[i][j]`, for symmetric matrices.
    #[point]
    fn contract(p: Matrix, q: Matrix) -> f64 {
        p[0][0] * q[0][0] + p[1][1] * q[1][1] + p[2][2] * q[2][2]
            + 2.0 * (p[0][1] * q[0][1] + p[0][2] * q[0][2] + p[1][2] * q[1][2])
    }

    /// The inverse of a symmetric matrix.
    #[point]
    fn inverse(m: Matrix) -> Matrix {
        let mut cofactors = [[0.0; 3]; 3];
        for i in 0..3 {
            for j in i..3 {
                cofactors[i][j] = m[(i + 1) % 3][(j + 1) % 3] * m[(i + 2) % 3][(j + 2) % 3]
                    - m[(i + 1) % 3][(j + 2) % 3] * m[(i + 2) % 3][(j + 1) % 3];
            }
        }
        symmetric(cofactors) * dot(m[0], cofactors[0]).recip()
    }

    #[point]
    fn trace_free(m: Matrix, g: Matrix, g_up: Matrix) -> Matrix {
        m - g * (contract(g_up, m) * (1.0 / 3.0))
    }

    #[point]
    fn gradient(f: Field<f64>, x: [Axis; 3], per_h: f64) -> Vector {
        [d1::<4>(f, x[0]), d1::<4>(f, x[1]), d1::<4>(f, x[2])] * per_h
    }

    #[point]
    fn hessian(f: Field<f64>, x: [Axis; 3], per_h: f64) -> Matrix {
        let mut second = [[0.0; 3]; 3];
        for i in 0..3 {
            second[i][i] = d2::<4>(f, x[i]);
            for j in i + 1..3 {
                second[i][j] = d1::<4>(d1::<4>(f, x[j]), x[i]);
            }
        }
        symmetric(second) * (per_h * per_h)
    }

    /// The second covariant derivative of a scalar, with respect to `g`.
    #[point]
    fn covariant_hessian(f: Field<f64>, christoffel: [Matrix; 3], x: [Axis; 3], per_h: f64) -> Matrix {
        let df = gradient(f, x, per_h);
        hessian(f, x, per_h) - christoffel[0] * df[0] - christoffel[1] * df[1] - christoffel[2] * df[2]
    }

    /// A first derivative whose five points lean by one cell towards `side`, which is 1 or -1.
    #[point]
    fn lopsided(f: Field<f64>, x: Axis, side: i64) -> f64 {
        let sum = -3.0 * f.shift(x, -side) - 10.0 * f + 18.0 * f.shift(x, side) - 6.0 * f.shift(x, 2 * side);
        (sum + f.shift(x, 3 * side)) * (side as f64 / 12.0)
    }

    /// Upwind advection by the shift, and Kreiss-Oliger dissipation.
    #[point]
    fn transport(f: Field<f64>, shift: Vector, dissipation: f64, x: [Axis; 3], per_h: f64) -> f64 {
        let mut sum = 0.0;
        for i in 0..3 {
            let sixth_difference = f.shift(x[i], -3) - 6.0 * f.shift(x[i], -2) + 15.0 * f.shift(x[i], -1) - 20.0 * f
                + 15.0 * f.shift(x[i], 1) - 6.0 * f.shift(x[i], 2) + f.shift(x[i], 3);
            sum += shift[i] * if shift[i] > 0.0 { lopsided(f, x[i], 1) } else { lopsided(f, x[i], -1) };
            sum += (dissipation / 64.0) * sixth_difference;
        }
        sum * per_h
    }

    /// The Christoffel symbols of `g`: with all indices down, and with the first up.
    #[point]
    fn christoffel_symbols(g: Field<Matrix>, g_up: Matrix, x: [Axis; 3], per_h: f64) -> ([Matrix; 3], [Matrix; 3]) {
        let dg = [d1::<4>(g, x[0]), d1::<4>(g, x[1]), d1::<4>(g, x[2])];
        let mut down = [[[0.0; 3]; 3]; 3];
        for l in 0..3 {
            for i in 0..3 {
                for j in i..3 {
                    down[l][i][j] = (0.5 * per_h) * (dg[i][l][j] + dg[j][l][i] - dg[l][i][j]);
                }
            }
            down[l] = symmetric(down[l]);
        }
        let mut up = down;
        for l in 0..3 {
            up[l] = g_up[l][0] * down[0] + g_up[l][1] * down[1] + g_up[l][2] * down[2];
        }
        (down, up)
    }

    /// The terms of the Ricci tensor of `g` that are products of Christoffel symbols.
    #[point]
    fn ricci_products(down: [Matrix; 3], up: [Matrix; 3], gamma: Vector, g_up: Matrix) -> Matrix {
        let mut last_up = down;
        for l in 0..3 {
            for i in 0..3 {
                last_up[l][i] = times(g_up, down[l][i]);
            }
        }
        let mut sum = [[0.0; 3]; 3];
        for i in 0..3 {
            for j in i..3 {
                sum[i][j] = 0.5 * dot(gamma, down[i][j] + down[j][i]);
                for l in 0..3 {
                    sum[i][j] += dot(up[l][i], last_up[j][l] + last_up[l][j]) + dot(up[l][j], last_up[i][l]);
                }
            }
        }
        symmetric(sum)
    }

    /// The Lie derivative along the shift of a symmetric density of weight -2/3, but for its advection.
    #[point]
    fn stretching(m: Matrix, d_shift: Matrix, expansion: f64) -> Matrix {
        let mut sum = [[0.0; 3]; 3];
        for i in 0..3 {
            for j in i..3 {
                sum[i][j] = dot(m[i], d_shift[j]) + dot(m[j], d_shift[i]) - (2.0 / 3.0 * expansion) * m[i][j];
            }
        }
        symmetric(sum)
    }

    /// Sets `rate` to the time derivative of `u`, in a periodic box.
    #[kernels(RIGHT_HAND_SIDE)]
    pub fn right_hand_side(
        rate: &mut Grid<Fields, 3>,
        #[boundary(periodic)] u: &Grid<Fields, 3>,
        settings: &Settings,
    ) -> Result<()> {
        let per_h: f64 = 1.0 / settings.spacing;
        let harmonic: bool = settings.harmonic_slicing;
        let drive: f64 = settings.drive;
        let damping: f64 = settings.damping;
        let dissipation: f64 = settings.dissipation;
        forall (x0, x1, x2) in u {
            let (w, g, k, a) = (u[W], matrix(u, G), u[K], matrix(u, A));
            let (lapse, shift, driver) = (u[LAPSE], vector(u, SHIFT), vector(u, DRIVER));

            let g_up = inverse(g);
            let a_mixed = [times(g_up, a[0]), times(g_up, a[1]), times(g_up, a[2])];
            let a_columns = transposed(a_mixed);
            let a_up = symmetric([times(g_up, a_columns[0]), times(g_up, a_columns[1]), times(g_up, a_columns[2])]);
            let (down, up) = christoffel_symbols(g, g_up, [x0, x1, x2], per_h);
            // Where the evolved vector is not differentiated, the metric's own takes its place, for stability.
            let gamma = [contract(g_up, up[0]), contract(g_up, up[1]), contract(g_up, up[2])];

            let per_w = w.recip();
            let d_log_w = gradient(w, [x0, x1, x2], per_h) * per_w;
            let d_lapse = gradient(lapse, [x0, x1, x2], per_h);
            let d_k = gradient(k, [x0, x1, x2], per_h);
            let (mut d_shift, mut d_gamma, mut dd_shift) = ([[0.0; 3]; 3], [[0.0; 3]; 3], [[[0.0; 3]; 3]; 3]);
            for i in 0..3 {
                d_shift[i] = gradient(shift[i], [x0, x1, x2], per_h);
                d_gamma[i] = gradient(u[GAMMA[i]], [x0, x1, x2], per_h);
                dd_shift[i] = hessian(shift[i], [x0, x1, x2], per_h);
            }
            let (d_shift, d_gamma) = (transposed(d_shift), transposed(d_gamma));
            let expansion = d_shift[0][0] + d_shift[1][1] + d_shift[2][2];
            let d_expansion = dd_shift[0][0] + dd_shift[1][1] + dd_shift[2][2];

            // The Ricci tensor of the slice, and the second covariant derivative of the lapse in it.
            let dd_w = covariant_hessian(w, up, [x0, x1, x2], per_h) * per_w;
            let log_w_up = times(g_up, d_log_w);
            let mut ricci = ricci_products(down, up, gamma, g_up) + dd_w
                + g * (contract(g_up, dd_w) - 2.0 * dot(log_w_up, d_log_w));
            let mut dd_lapse = covariant_hessian(lapse, up, [x0, x1, x2], per_h) - g * dot(log_w_up, d_lapse);
            for i in 0..3 {
                for j in i..3 {
                    let laplacian = contract(g_up, hessian(g[i][j], [x0, x1, x2], per_h));
                    ricci[i][j] += 0.5 * (dot(g[i], d_gamma[j]) + dot(g[j], d_gamma[i]) - laplacian);
                    dd_lapse[i][j] += d_log_w[i] * d_lapse[j] + d_log_w[j] * d_lapse[i];
                }
            }

            let mut change = [0.0; FIELDS];
            change[W] = (1.0 / 3.0) * w * (lapse * k - expansion);
            change[K] = lapse * (contract(a_up, a) + (1.0 / 3.0) * k * k) - (w * w) * contract(g_up, dd_lapse);
            let curvature = (w * w) * trace_free(symmetric(lapse * ricci - dd_lapse), g, g_up);
            let (stretched_g, stretched_a) = (stretching(g, d_shift, expansion), stretching(a, d_shift, expansion));
            for i in 0..3 {
                for j in i..3 {
                    change[G[i][j]] = stretched_g[i][j] - (2.0 * lapse) * a[i][j];
                    change[A[i][j]] =
                        stretched_a[i][j] + curvature[i][j] + lapse * (k * a[i][j] - 2.0 * dot(a[i], a_mixed[j]));
                }
                let momentum = contract(up[i], a_up) - 3.0 * dot(a_up[i], d_log_w) - (2.0 / 3.0) * dot(g_up[i], d_k);
                change[GAMMA[i]] = 2.0 * (lapse * momentum - dot(a_up[i], d_lapse))
                    + contract(g_up, dd_shift[i]) + (1.0 / 3.0) * dot(g_up[i], d_expansion)
                    + (2.0 / 3.0 * expansion) * gamma[i] - dot(gamma, transposed(d_shift)[i]);
                change[SHIFT[i]] = drive * driver[i];
                change[DRIVER[i]] = change[GAMMA[i]] - damping * driver[i];
            }
            change[LAPSE] = -lapse * k * if harmonic { lapse } else { 2.0 };

            for n in 0..FIELDS {
                rate[n] = change[n] + transport(u[n], shift, dissipation, [x0, x1, x2], per_h);
            }
        }
        Ok(())
    }

    /// Evolves `u` by `steps` steps of `dt`, with the classical Runge-Kutta method.
    pub fn evolve(u: &mut Grid<Fields, 3>, settings: &Settings, dt: f64, steps: usize) -> Result<()> {
        let mut rate: Grid<Fields, 3> = Grid::zeros(u.device(), u.shape())?;
        let mut stage = u.try_clone()?;
        let mut next = u.try_clone()?;
        for _ in 0..steps {
            for (weight, ahead) in [(1.0 / 6.0, 0.5), (1.0 / 3.0, 0.5), (1.0 / 3.0, 1.0), (1.0 / 6.0, 0.0)] {
                let (weight, ahead): (f64, f64) = (weight * dt, ahead * dt);
                right_hand_side(&mut rate, &stage, settings)?;
                forall (x0, x1, x2) in u {
                    next += weight * rate;
                    stage = u + ahead * rate;
                }
            }
            // The equations are stable only while `a` is kept free of a trace.
            forall (x0, x1, x2) in u {
                let g = matrix(next, G);
                let a = trace_free(matrix(next, A), g, inverse(g));
                let mut new = next;
                for i in 0..3 {
                    for j in i..3 {
                        new[A[i][j]] = a[i][j];
                    }
                }
                (u, stage, next) = (new, new, new);
            }
        }
        Ok(())
    }
}
