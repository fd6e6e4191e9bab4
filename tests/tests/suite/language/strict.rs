//! `#[strict]` programs against the same formulas in plain Rust loops, bit for bit.

use super::line;
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::on_every_device;

const SIDE: usize = 12;

stencil! {
    #[strict]
    fn smooth(u: &mut Grid<f32, 2>, k: &Grid<f32, 2>, a: f32, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) {
                let mut sum = 0.0 * u;
                for di in -1..=1 {
                    for dj in -1..=1 { sum += a * u[i + di, j + dj] * k[i + dj, j]; }
                }
                u = 0.1 * u[i + 1, j] - 0.1 * u[i, j - 1] + a * sum * 0.3 + 0.1 * u[i - 1, j] + u / 3.0 + a;
            }
        }
        Ok(())
    }

    #[point]
    fn mix(x: f64, y: f64) -> f64 { x * y + x.powi(3) * 0.7 - (y * y + 0.3).sqrt() + x.mul_add(y, 0.1) }

    #[strict]
    fn formulas(out: &mut Grid<[f64; 4], 1>, u: &Grid<f64, 1>) -> Result<()> {
        forall i in u.interior(2) {
            out = [mix(u[i - 1], u) * 3.0 + u, d2::<4>(u, i), d1::<4>(u, i), d1_backward::<4>(u, i)];
        }
        Ok(())
    }
}

fn noise(seed: u64, count: usize) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| 2.0 * random.f64() - 1.0).collect()
}

#[test]
fn sums_and_products_keep_their_order() {
    let [start, k] = [1, 2].map(|seed| noise(seed, SIDE * SIDE).into_iter().map(|x| x as f32).collect::<Vec<_>>());
    let (a, mut expected) = (0.37, start.clone());
    for _ in 0..3 {
        let u = expected.clone();
        for (i, j) in (1..SIDE - 1).flat_map(|i| (1..SIDE - 1).map(move |j| (i, j))) {
            let n = i * SIDE + j;
            let mut sum = 0.0 * u[n];
            for (di, dj) in (0..9).map(|tap| (tap / 3, tap % 3)) {
                sum += a * u[(i + di - 1) * SIDE + j + dj - 1] * k[(i + dj - 1) * SIDE + j];
            }
            expected[n] = 0.1 * u[n + SIDE] - 0.1 * u[n - 1] + a * sum * 0.3 + 0.1 * u[n - SIDE] + u[n] / 3.0 + a;
        }
    }
    let bits = |cells: &[f32]| cells.iter().map(|cell| cell.to_bits()).collect::<Vec<_>>();
    on_every_device(|device| {
        let mut u = Grid::from_vec(device, [SIDE; 2], start.clone())?;
        smooth(&mut u, &Grid::from_vec(device, [SIDE; 2], k.clone())?, a, 3)?;
        assert_eq!(bits(&u.to_vec()?), bits(&expected));
        Ok(())
    });
}

#[test]
fn point_functions_and_differences_are_computed_in_their_stated_order() {
    let u = noise(3, 100);
    let expected = u.array_windows().map(|&[a, b, c, d, e]| {
        [
            (b * c + b * (b * b) * 0.7 - (c * c + 0.3).sqrt() + b.mul_add(c, 0.1)) * 3.0 + c,
            -2.5 * c + 4.0 / 3.0 * d + 4.0 / 3.0 * b - 1.0 / 12.0 * e - 1.0 / 12.0 * a,
            2.0 / 3.0 * d - 2.0 / 3.0 * b - 1.0 / 12.0 * e + 1.0 / 12.0 * a,
            1.125 * c - 1.125 * b - 1.0 / 24.0 * d + 1.0 / 24.0 * a,
        ]
    });
    let expected: Vec<_> = expected.map(|cell| cell.map(f64::to_bits)).collect();
    on_every_device(|device| {
        let mut out = Grid::zeros(device, [100])?;
        formulas(&mut out, &line(device, &u)?)?;
        assert_eq!(out.to_vec()?[2..98].iter().map(|cell| cell.map(f64::to_bits)).collect::<Vec<_>>(), expected);
        Ok(())
    });
}
