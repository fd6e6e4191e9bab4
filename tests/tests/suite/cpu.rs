//! The CPU engine equals the interpreter bit for bit, on each of its paths: rows shorter than a
//! block, tiles that are copied whole, cores with frames, and threads.

use stencil_runtime::{Device, Element, Grid, Result, stencil};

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
}

type Program<T, const RANK: usize> = fn(&mut Grid<T, RANK>, &mut Grid<T, RANK>) -> Result<()>;

/// The bits that `program` leaves in two grids, with all NaNs alike, and the plan that it ran by.
fn outcome<T, const RANK: usize>(device: &str, program: Program<T, RANK>, shape: [usize; RANK]) -> (Vec<u64>, String)
where
    T: Element + From<i16> + Into<f64>,
{
    let device = Device::open(device).unwrap();
    let mut state: u32 = 1;
    let mut noise = |_| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        T::from((state >> 16) as i16 % 100)
    };
    let [mut u, mut v] = [(); 2].map(|()| Grid::from_fn(&device, shape, &mut noise).unwrap());
    program(&mut u, &mut v).unwrap();
    let cells = [u, v].into_iter().flat_map(|grid| grid.to_vec().unwrap()).map(T::into);
    let bits = cells.map(|x: f64| if x.is_nan() { u64::MAX } else { x.to_bits() }).collect();
    (bits, device.last_report().unwrap().plan().to_owned())
}

#[track_caller]
fn assert_equal_bits<T, const RANK: usize>(program: Program<T, RANK>, small: &[[usize; RANK]], tiled: &[[usize; RANK]])
where
    T: Element + From<i16> + Into<f64>,
{
    for &shape in small.iter().chain(tiled) {
        let (bits, plan) = outcome("cpu", program, shape);
        let (expected, _) = outcome("reference", program, shape);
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
fn integer_operations_on_four_axes() {
    assert_equal_bits(integers, &[[2, 1, 3, 5]], &[[9, 8, 9, 110]]);
}

#[test]
fn float_operations() {
    assert_equal_bits(floats, &[[5], [5000]], &[]);
}
