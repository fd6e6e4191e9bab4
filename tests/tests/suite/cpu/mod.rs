//! The CPU engine equals the interpreter bit for bit, on each of its paths: rows shorter than a
//! block, tiles that are copied whole, interiors with boundary regions, and threads.

mod blocking;
mod warning;

pub use blocking::random_device;

use stencil_runtime::{Device, Element, Grid, Points, Result, stencil};

stencil! {
    fn line(#[boundary((odd_mirror(2.0), reflect))] u: &mut Grid<f64, 1>, v: &mut Grid<f64, 1>) -> Result<()> {
        for t in 0..3 {
            forall i in u { u = 0.3 * u[i - 40] + 0.4 * u[i + 1] - 0.2 * u[i - 1] + v * (i + t) as f64; }
            v[t] += u[t + 50];
            swap(u, v);
        }
        Ok(())
    }

    fn kept_border(u: &mut Grid<f64, 2>, v: &mut Grid<f64, 2>) -> Result<()> {
        let [n, m] = u.shape();
        for _ in 0..2 {
            forall (i, j) in u.interior([2, 1]) {
                v += 0.1 * u;
                u += 0.2 * (u[i - 2, j] + u[i + 2, j] + u[i, j - 1] + u[i, j + 1] - 4.0 * u);
            }
            forall j in 0..m { u[0, j] = u[1, j]; }
            forall i in 0..n { v[i, m - 1] = v[i, 0]; }
        }
        Ok(())
    }

    fn crossed(
        #[boundary(periodic, (constant(3.0), odd_reflect(1.0)))] u: &mut Grid<f32, 2>,
        #[boundary(mirror, clamp)] v: &mut Grid<f32, 2>,
    ) -> Result<()> {
        forall (i, j) in u {
            u = u[i - 1, j - 2] + u[i + 1, j + 1] + v[j, i + 1] * v[j, j - 1] + v[i, 1] - v[-2, j];
        }
        Ok(())
    }

    fn volume(
        #[boundary(clamp, periodic, reflect)] u: &mut Grid<f32, 3>,
        #[boundary(constant(0.5))] v: &mut Grid<f32, 3>,
    ) -> Result<()> {
        forall (i, j, k) in u {
            let flux = v[i, j + 1, k] * (u[i + 1, j, k] - u[i, j - 1, k + 1]);
            u += flux - flux[i - 1, j, k - 1] + (i - 2 * j) as f32;
        }
        Ok(())
    }

    fn long_formula(#[boundary(periodic)] u: &mut Grid<f64, 2>, v: &mut Grid<f64, 2>) -> Result<()> {
        forall (i, j) in u {
            let is_low = u < v;
            let mut x = v;
            for p in 0..7 {
                for q in 0..19 { x = if is_low { 0.5 * x + u[i + p, j - q] } else { 0.25 * x - j as f64 }; }
            }
            v = u + 1.0;
            u = x;
        }
        Ok(())
    }

    fn longer_formula(#[boundary(periodic)] u: &mut Grid<f64, 2>, v: &mut Grid<f64, 2>) -> Result<()> {
        forall (i, j) in u {
            let is_low = u < v;
            let mut x = v * u[i, 0] + u[i * j, j % 3];
            for p in 0..12 {
                for q in 0..19 { x = if is_low { 0.5 * x + u[i + p, j - q] } else { 0.25 * x - (i + j + p) as f64 }; }
                x += u[i + p, x as i64];
            }
            (u, v) = (x, i as f64);
        }
        Ok(())
    }

    fn integers(#[boundary(periodic)] u: &mut Grid<i32, 4>, v: &mut Grid<i32, 4>) -> Result<()> {
        let divisor: i32 = -7;
        forall (a, b, c, d) in u {
            let x = u[a + 1, b, c - 1, d + 1] * 0x0123_4567 - v;
            u = (x / divisor + x % 5 + x.rem_euclid(divisor)) ^ (x << v) ^ (x >> d) ^ (!x & v) ^ (-x | 3);
            v = x.abs().min(u).max(v) + x.signum() + (x < v) as i32;
        }
        Ok(())
    }

    fn floats(u: &mut Grid<f64, 1>, v: &mut Grid<f64, 1>) -> Result<()> {
        let negate: bool = true;
        forall i in u {
            let root = u.sqrt();
            let rounded = u.floor() + v.ceil() + (u * 0.5).round() + (u % v).abs() + u.rem_euclid(v);
            u = if root.is_nan() && negate { -rounded } else { root.mul_add(v, (u / v) as i32 as f64) };
            v = root.min(v).max(0.0 * u).signum() * (v as f32) as f64;
        }
        Ok(())
    }

    fn narrow_types(u: &mut Grid<i32, 2>, v: &mut Grid<i32, 2>) -> Result<()> {
        #[boundary(reflect, constant(200))]
        let mut bytes: Grid<u8, 2> = Grid::zeros(u.device(), u.shape())?;
        #[boundary(periodic)]
        let mut pairs: Grid<[u16; 2], 2> = Grid::zeros(u.device(), u.shape())?;
        let (mut least, mut sum): (u8, u32) = (255, 7);
        forall (i, j) in u { bytes = u as u8; pairs = [v as u16, (u * v) as u16]; }
        forall (i, j) in u.interior([0, 1]) {
            bytes = bytes[i - 1, j + 2] * 3 + bytes[u as i64, v as i64] / 2;
            pairs = pairs[i + 1, j - 2] - pairs[2 * i, j / 2];
        }
        forall (i, j) in u {
            least = least.min(bytes | 8);
            sum += pairs[0] as u32 * 100_000;
        }
        forall (i, j) in u { u = bytes as i32 + least as i32; v = (pairs[1] as u32 ^ sum) as i32; }
        Ok(())
    }

    fn gathers(
        #[boundary(periodic, (odd_mirror(1.5), constant(2.0)))] u: &mut Grid<f64, 2>,
        #[boundary(mirror, reflect)] v: &mut Grid<f64, 2>,
    ) -> Result<()> {
        let [n, m] = u.shape();
        for t in 0..2 {
            forall (i, j) in u {
                let chased = u[v[2 * i, j / 2] as i64, u as i64 + t];
                v = u[2 * i - 1, 2 * j - 1] + v[i / 2, 3] + chased[i, j + 1] + u[j / 3, 2 * i] + v[i, 5 - j];
            }
            forall (i, j) in (0..n / 2, 0..m / 2) { u[2 * i + 1, 2 * j] += v[i, j] - u[i, j]; }
        }
        Ok(())
    }

    /// The terms are whole numbers, so their order does not matter.
    fn reductions(#[boundary(periodic)] u: &mut Grid<f64, 3>, v: &mut Grid<f64, 3>) -> Result<()> {
        let [n, m, l] = u.shape();
        let mut planes: Grid<f64, 1> = Grid::zeros(u.device(), [2 * m])?;
        let mut columns: Grid<f32, 2> = Grid::zeros(u.device(), [l, n])?;
        let mut history: Grid<f64, 2> = Grid::zeros(u.device(), [2, l])?;
        let mut top: f64 = -1000.0;
        let mut count: usize = 5;
        for t in 0..2 {
            forall (i, j, k) in u {
                u = u[i, j - 1, k + 1] + v;
                planes[2 * j + 1] += u;
                if v < 0.0 { top = top.max(v); count += 1; }
            }
            forall (i, j, k) in u.interior([0, 0, 1]) { columns[k, i] = columns[k, i].min(u as f32); }
            forall (i, j, k) in (-2..n, 0..m, 0..l) { history[t, k] += u[i, j, k] * i as f64; }
        }
        let ending: f64 = top * count as f64;
        forall (i, j, k) in v { v = planes[2 * j + 1] + columns[k, i] as f64 + history[0, k] - history[1, k] + ending; }
        Ok(())
    }

    fn crowded_points(u: &mut Grid<f32, 2>, v: &mut Grid<f32, 2>) -> Result<()> {
        let [n, m] = u.shape();
        let position = |s: usize| [(s * 37 % (8 * n - 7)) as f64 / 8.0, (s * 11 % (7 * m - 6)) as f64 / 7.0];
        let points: Points<2> = Points::from_vec(u.device(), (0..3000).map(position).collect())?;
        for _ in 0..2 {
            forall s in points { u[points[s]] += 0.1 * v[points[s]] + 0.001 * u[points[s]]; }
        }
        Ok(())
    }

    fn total_and_least(u: &Grid<f64, 2>) -> Result<[f64; 2]> {
        let mut sum: f64 = 0.0;
        let mut least: f64 = f64::INFINITY;
        forall (i, j) in u { sum += u; least = least.min(u); }
        Ok([sum, least])
    }
}

type Program<T, const RANK: usize> = fn(&mut Grid<T, RANK>, &mut Grid<T, RANK>) -> Result<()>;

/// The bits that `program` leaves in two grids, with all NaNs alike, and the plan that it ran by.
fn outcome<T, const RANK: usize>(device: &Device, program: Program<T, RANK>, shape: [usize; RANK]) -> (Vec<u64>, String)
where
    T: Element + From<i16> + Into<f64>,
{
    let mut state: u32 = 1;
    let mut noise = |_| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        T::from((state >> 16) as i16 % 100)
    };
    let [mut u, mut v] = [(); 2].map(|()| Grid::from_fn(device, shape, &mut noise).unwrap());
    program(&mut u, &mut v).unwrap();
    let cells = [u, v].into_iter().flat_map(|grid| grid.to_vec().unwrap());
    (cells.map(stencil_tests::float_bits).collect(), device.last_report().unwrap().plan().to_owned())
}

#[track_caller]
fn assert_equal_bits<T, const RANK: usize>(program: Program<T, RANK>, small: &[[usize; RANK]], tiled: &[[usize; RANK]])
where
    T: Element + From<i16> + Into<f64>,
{
    let mut random = fastrand::Rng::with_seed(2);
    for &shape in small.iter().chain(tiled) {
        let [(bits, plan), (expected, _)] =
            ["cpu", "reference"].map(|name| outcome(&Device::open(name).unwrap(), program, shape));
        if small.contains(&shape) {
            let (device, blocking) = blocking::random_device(&mut random);
            assert!(outcome(&device, program, shape).0 == expected, "{shape:?} under {blocking:?}");
        }
        assert_eq!(bits.iter().zip(&expected).position(|(a, b)| a != b), None, "the first wrong cell of {shape:?}");
        assert_eq!(plan.contains("tiles"), tiled.contains(&shape), "{shape:?}: {plan}");
    }
}

#[test]
fn far_reads_and_swaps_along_a_line() {
    assert_equal_bits(line, &[[3], [16], [17], [200]], &[[70_001]]);
}

#[test]
fn kept_borders_edges_and_updates_in_place() {
    assert_equal_bits(kept_border, &[[4, 40], [5, 3], [64, 64]], &[[301, 259], [13, 9001], [30_000, 5]]);
}

#[test]
fn transposed_diagonal_and_host_subscripts() {
    assert_equal_bits(crossed, &[[1, 1], [9, 31], [20, 150]], &[[259, 301]]);
}

#[test]
fn shifted_values_in_a_volume() {
    assert_equal_bits(volume, &[[1, 2, 3], [5, 6, 40]], &[[5, 41, 1000], [300, 19, 13]]);
}

#[test]
fn a_formula_that_takes_several_loops() {
    assert_equal_bits(long_formula, &[[3, 5], [9, 120]], &[]);
}

#[test]
fn a_formula_that_takes_several_functions() {
    assert_equal_bits(longer_formula, &[[3, 5]], &[[40, 120]]);
}

#[test]
fn integer_operations_on_four_axes() {
    assert_equal_bits(integers, &[[2, 1, 3, 5]], &[[9, 8, 9, 110]]);
}

#[test]
fn float_operations() {
    assert_equal_bits(floats, &[[5], [5000]], &[]);
}

#[test]
fn bytes_and_arrays_of_short_integers() {
    assert_equal_bits(narrow_types, &[[1, 3], [7, 150]], &[[259, 301]]);
}

#[test]
fn scaled_and_computed_subscripts() {
    assert_equal_bits(gathers, &[[2, 2], [5, 7], [20, 150]], &[[259, 301]]);
}

#[test]
fn reductions_along_each_kind_of_axis() {
    assert_equal_bits(reductions, &[[1, 1, 3], [4, 5, 37]], &[[3, 2, 12_001], [50, 41, 35]]);
}

#[test]
fn points_that_share_cells() {
    assert_equal_bits(crowded_points, &[[2, 2], [30, 41]], &[]);
}

#[test]
fn one_term_that_is_not_finite_decides_a_threaded_reduction() -> Result<()> {
    let device = Device::open("cpu")?;
    for at in [[0, 0], [150, 17], [299, 300]] {
        let with =
            |term: f64| total_and_least(&Grid::from_fn(&device, [300, 301], |i| if i == at { term } else { 1.0 })?);
        assert!(with(f64::NAN)?.iter().all(|total| total.is_nan()), "at {at:?}");
        assert_eq!(with(f64::INFINITY)?, [f64::INFINITY, 1.0], "at {at:?}");
    }
    Ok(())
}
