//! Kernels of two production codes. Each macro defines its program, with the attributes that it is given, in a module
//! that imports `Grid`, `Result` and `stencil`. The reference tests include this file by its path, so it must name
//! nothing else of this crate.

/// `hypterm` of ExpCNS: the divergence of the hyperbolic flux of compressible flow, to eighth order.
macro_rules! define_hypterm {
    ($(#[$($attribute:tt)*])*) => {
        stencil! {
            /// The original's rounded weights, which `d1::<8>` would not give.
            const ALPHA: [f64; 4] = [0.8, -0.2, 0.038, -0.0035];

            #[point]
            fn divergence(flux: Field<[f64; 3]>, x: [Axis; 3], per_h: [f64; 3]) -> f64 {
                let mut sum = 0.0;
                for d in 0..3 {
                    for r in 1..=4 {
                        sum += per_h[d] * ALPHA[r - 1] * (flux[d].shift(x[d], r) - flux[d].shift(x[d], -r));
                    }
                }
                sum
            }

            /// Vectors and `per_h`, the inverse spacing, begin with the last axis. Four layers of `change` are kept.
            $(#[$($attribute)*])*
            pub fn hypterm(
                change: &mut Grid<[f64; 5], 3>,
                momentum: &Grid<[f64; 3], 3>,
                velocity: &Grid<[f64; 3], 3>,
                energy: &Grid<f64, 3>,
                pressure: &Grid<f64, 3>,
                per_h: [f64; 3],
            ) -> Result<()> {
                forall (z, y, x) in change.interior(4) {
                    let mut outflow = [0.0; 5];
                    outflow[0] = divergence(momentum, [x, y, z], per_h);
                    for c in 0..3 {
                        let mut flux = momentum[z, y, x][c] * velocity;
                        flux[c] += pressure;
                        outflow[c + 1] = divergence(flux, [x, y, z], per_h);
                    }
                    outflow[4] = divergence((energy + pressure) * velocity, [x, y, z], per_h);
                    change = -1.0 * outflow;
                }
                Ok(())
            }
        }
    };
}

/// `rhs4`, the interior scheme of SW4: the elastic wave operator of fourth order, on a stretched grid.
macro_rules! define_rhs4 {
    ($(#[$($attribute:tt)*])*) => {
        stencil! {
            /// The derivative of `k` times the derivative of `u`.
            #[point]
            fn second_difference(k: Field<f64>, u: Field<f64>, x: Axis) -> f64 {
                let mut sum = 0.0;
                for side in (-1..=1).step_by(2) {
                    let (behind, near, far) = (k.shift(x, -side), k.shift(x, side), k.shift(x, 2 * side));
                    sum += (behind + far + 3.0 * (k + near)) * (u.shift(x, side) - u);
                    sum += (near - 0.75 * (k + far)) * (u.shift(x, 2 * side) - u);
                }
                sum / 6.0
            }

            #[point]
            fn force(
                u: Field<[f64; 3]>,
                mu: Field<f64>,
                lambda: Field<f64>,
                s: Field<[f64; 3]>,
                x: [Axis; 3],
            ) -> [f64; 3] {
                let mut r = [0.0; 3];
                for c in 0..3 {
                    for d in 0..3 {
                        if c == d {
                            r[c] += s[c] * second_difference((2.0 * mu + lambda) * s[c], u[c], x[c]);
                        } else {
                            let mixed = d1::<4>(lambda * d1::<4>(u[d], x[d]), x[c])
                                + d1::<4>(mu * d1::<4>(u[d], x[c]), x[d]);
                            r[c] += s[d] * (second_difference(mu * s[d], u[c], x[d]) + s[c] * mixed);
                        }
                    }
                }
                r
            }

            /// Adds the elastic force to the interior of `a`. Vectors and `stretch` begin with the last axis.
            $(#[$($attribute)*])*
            pub fn rhs4(
                a: &mut Grid<[f64; 3], 3>,
                u: &Grid<[f64; 3], 3>,
                mu: &Grid<f64, 3>,
                lambda: &Grid<f64, 3>,
                stretch: [&Grid<f64, 1>; 3],
                h: f64,
            ) -> Result<()> {
                let [sx, sy, sz] = stretch;
                forall (z, y, x) in a.interior(2) {
                    a += force(u, mu, lambda, [sx[x], sy[y], sz[z]], [x, y, z]) / (h * h);
                }
                Ok(())
            }
        }
    };
}

pub(crate) use define_hypterm;
pub(crate) use define_rhs4;
