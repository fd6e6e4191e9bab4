//! The elastic wave operator of fourth order on a stretched grid: the interior scheme of SW4.

use stencil_runtime::{Device, Grid, Result, stencil};

use super::case::{Case, Tolerance::Absolute};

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
    fn force(u: Field<[f64; 3]>, mu: Field<f64>, lambda: Field<f64>, s: Field<[f64; 3]>, x: [Axis; 3]) -> [f64; 3] {
        let mut r = [0.0; 3];
        for c in 0..3 {
            for d in 0..3 {
                if c == d {
                    r[c] += s[c] * second_difference((2.0 * mu + lambda) * s[c], u[c], x[c]);
                } else {
                    let mixed = d1::<4>(lambda * d1::<4>(u[d], x[d]), x[c]) + d1::<4>(mu * d1::<4>(u[d], x[c]), x[d]);
                    r[c] += s[d] * (second_difference(mu * s[d], u[c], x[d]) + s[c] * mixed);
                }
            }
        }
        r
    }

    fn rhs4(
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

pub fn sw4_rhs4(device: &Device) -> Result<()> {
    let case = Case::open("sw4-rhs4", device);
    let mut a = case.components("a")?;
    let stretch = [&case.input("s0")?, &case.input("s1")?, &case.input("s2")?];
    rhs4(&mut a, &case.components("u")?, &case.input("mu")?, &case.input("la")?, stretch, 3.7)?;
    case.compare_components("a", &a, Absolute(1e-13))
}
