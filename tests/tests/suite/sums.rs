//! Sums of floats against big integers, and their bits under every plan, vector width and number of threads.

use fastrand::Rng;
use num_bigint::BigInt;
use rayon::ThreadPoolBuilder;
use stencil_runtime::testing::plan::{Mapping, March, Plain, Plan, Strategy};
use stencil_runtime::testing::{self, Blocking, Simd};
use stencil_runtime::{Device, Grid, Real, Result, stencil};
use stencil_tests::{float_bits, on_every_device};

stencil! {
    fn total<T: Real>(u: &Grid<T, 1>, start: T) -> Result<T> {
        let mut sum: T = start;
        forall i in u { sum += u; }
        Ok(sum)
    }

    fn along_axes<T: Real>(u: &Grid<T, 3>, planes: &mut Grid<T, 1>, columns: &mut Grid<T, 1>, lines: &mut Grid<T, 2>, cells: &mut Grid<T, 2>) -> Result<T> {
        let mut sum = T::of(0.0);
        forall (i, j, k) in u { planes[i] += u; }
        forall (i, j, k) in u { columns[k] += u; }
        forall (i, j, k) in u { lines[i, j] += u; sum += u; }
        forall (i, j, k) in u { cells[k, i] += u; }
        Ok(sum)
    }

    /// Each cell of the results has few terms.
    fn moments<T: Real>(#[boundary(clamp)] u: &Grid<T, 3>, first: &mut Grid<T, 2>, second: &mut Grid<T, 2>, rows: &mut Grid<T, 2>) -> Result<()> {
        let [members, ny, nx] = u.shape();
        forall (s, j, i) in (0..members, 1..ny, 0..nx) { first[j, i] += u; second[j, i] += u / u[s, j, i + 1]; }
        forall (s, j, i) in u { rows[s, j] += u; }
        Ok(())
    }

    fn drift<T: Real>(#[boundary(periodic)] u: &mut Grid<T, 2>, history: &mut Grid<T, 1>, steps: usize) -> Result<T> {
        let mut sum = T::of(0.0);
        for t in 0..steps {
            forall (i, j) in u {
                let next = u[i - 1, j + 1];
                sum += 0.3 * next;
                sum -= 0.2 * u;
                history[t] += next * (1 + j) as T;
                u = next;
            }
        }
        Ok(sum)
    }

    fn shifted<T: Real>(u: &Grid<T, 2>, rows: &mut Grid<T, 1>) -> Result<()> {
        for _ in 0..2 {
            forall (i, j) in u { rows[i] += u; rows[i] -= 0.5 * u; rows[i + 1] += u; }
        }
        Ok(())
    }
}

pub trait Float: Real + Into<f64> + std::str::FromStr<Err: std::fmt::Debug> {
    /// The exponents of the least number and of the greatest.
    const EXPONENTS: [i32; 2];
    /// Terms count if they are within this power of two of the greatest.
    const REACH: i32;
}

impl Float for f32 {
    const EXPONENTS: [i32; 2] = [-149, 127];
    const REACH: i32 = 63;
}

impl Float for f64 {
    const EXPONENTS: [i32; 2] = [-1074, 1023];
    const REACH: i32 = 126;
}

/// The float nearest to the sum of finite `terms`. Rust reads decimals with one correct rounding.
fn exact<T: Float>(terms: impl IntoIterator<Item = T>) -> T {
    let whole = |term: T| {
        let (mantissa, exponent, sign) = num_traits::Float::integer_decode(term.into());
        (BigInt::from(sign) * mantissa) << (exponent + 1075)
    };
    let sum: BigInt = terms.into_iter().map(whole).sum();
    let zeros = sum.trailing_zeros().unwrap_or(0).min(1075) as u32;
    format!("{}e-{}", (sum >> zeros) * BigInt::from(5).pow(1075 - zeros), 1075 - zeros).parse().unwrap()
}

/// Numbers with these exponents in a random order, most of which have their negatives among the others.
fn cancelling<T: Float>(random: &mut Rng, count: usize, [low, high]: [i32; 2]) -> Vec<T> {
    let mut terms = Vec::new();
    while terms.len() < count {
        let exponent = random.i32(low..high);
        let term = (1.0 + random.f64()) * 2.0_f64.powi(exponent / 2) * 2.0_f64.powi(exponent - exponent / 2);
        let is_alone = exponent < low + (high - low) / 4 || terms.len() + 1 == count;
        terms.extend([term, -term].into_iter().take(if is_alone { 1 } else { 2 }).map(T::of));
    }
    random.shuffle(&mut terms);
    terms
}

fn bits<T: Float>(numbers: impl IntoIterator<Item = T>) -> Vec<u64> {
    numbers.into_iter().map(float_bits).collect()
}

fn total_of<T: Float>(device: &Device, start: T, terms: &[T]) -> Result<u64> {
    total(&Grid::from_vec(device, [terms.len()], terms.to_vec())?, start).map(float_bits)
}

#[test]
fn terms_near_the_greatest_are_summed_exactly_in_any_order() {
    fn check<T: Float>(device: &Device) -> Result<()> {
        let (mut random, [least, greatest]) = (Rng::with_seed(1), T::EXPONENTS);
        for (count, low) in [(9, -20), (300, least), (2500, -T::REACH / 2), (700, greatest - T::REACH + 1)] {
            let mut terms = cancelling::<T>(&mut random, count, [low, low + T::REACH]);
            let wanted = float_bits(exact(terms.clone()));
            for _ in 0..2 {
                assert_eq!(total_of(device, terms[0], &terms[1..])?, wanted, "{count} terms from 2^{low}");
                terms.sort_by(|&a, &b| a.into().total_cmp(&b.into()));
            }
        }
        Ok(())
    }
    on_every_device(|device| check::<f32>(device).and_then(|()| check::<f64>(device)));
}

#[test]
fn small_terms_outlast_huge_ones_that_cancel() {
    on_every_device(|device| {
        assert_eq!(total_of(device, 0.0, &[1.0, 1e100, 1.0, -1e100])?, float_bits(2.0));
        assert_eq!(total_of(device, 1e300, &[1e-300, -1e300])?, float_bits(1e-300));
        assert_eq!(total_of(device, 0.1_f32, &[1e30, -1e30])?, float_bits(0.1_f32));
        // A third bin is left out, even where plain loops would keep it.
        assert_eq!(total_of(device, 1e100, &[-1e100, 1e50, -1e50, 1.0])?, float_bits(0.0));
        // The last term decides a tie.
        assert_eq!(total_of(device, 1.0, &[f64::EPSILON / 2.0, 0.0])?, float_bits(1.0));
        assert_eq!(total_of(device, 1.0, &[f64::EPSILON / 2.0, 1e-200])?, float_bits(1.0 + f64::EPSILON));
        Ok(())
    });
}

#[test]
fn infinities_nans_and_zeros_mean_the_same_in_any_order() {
    fn check<T: Float>(device: &Device, most: f64, odd_nan: T) -> Result<()> {
        let (infinity, nan) = (f64::INFINITY, f64::NAN);
        for (terms, wanted) in [
            ([most, most, -most], most),
            ([most, most, 1.0], infinity),
            ([most, most, -infinity], -infinity),
            ([infinity, -1.0, infinity], infinity),
            ([infinity, 1.0, -infinity], nan),
            ([infinity, -nan, 1.0], nan),
            ([-0.0, -0.0, -0.0], -0.0),
            ([-0.0, 0.0, -0.0], 0.0),
            ([-1.0, 1.0, -0.0], 0.0),
        ] {
            for first in 0..3 {
                let mut spread = vec![T::of(-0.0); 70];
                (spread[3], spread[69]) = (T::of(terms[(first + 1) % 3]), T::of(terms[(first + 2) % 3]));
                assert_eq!(total_of(device, T::of(terms[first]), &spread)?, float_bits(wanted), "{terms:?}");
            }
        }
        assert_eq!(total_of(device, T::of(1.0), &[odd_nan])?, float_bits(nan));
        Ok(())
    }
    on_every_device(|device| {
        check(device, f32::MAX.into(), f32::from_bits(0x7f80_0001))?;
        check(device, f64::MAX, f64::from_bits(0x7ff0_0000_0000_0001))
    });
}

/// The results of `along_axes`, each of whose cells starts at 0.75.
fn margins<T: Float>(device: &Device, shape @ [a, b, c]: [usize; 3], terms: &[T]) -> Result<Vec<Vec<u64>>> {
    let (u, start) = (Grid::from_vec(device, shape, terms.to_vec())?, T::of(0.75));
    let (mut planes, mut columns) = (Grid::from_fn(device, [a], |_| start)?, Grid::from_fn(device, [c], |_| start)?);
    let (mut lines, mut cells) = (Grid::from_fn(device, [a, b], |_| start)?, Grid::from_fn(device, [c, a], |_| start)?);
    let sum = along_axes(&u, &mut planes, &mut columns, &mut lines, &mut cells)?;
    Ok([planes.to_vec()?, columns.to_vec()?, lines.to_vec()?, cells.to_vec()?, vec![sum]].map(bits).into())
}

#[test]
fn sums_along_axes_are_exact() {
    fn check<T: Float>(shape @ [a, b, c]: [usize; 3]) {
        let terms = cancelling::<T>(&mut Rng::with_seed(2), a * b * c, [-T::REACH + 10, 10]);
        let by = |start: f64, count: usize, cell: &dyn Fn([usize; 3]) -> usize| {
            let mut groups = vec![vec![T::of(start)]; count];
            terms.iter().enumerate().for_each(|(n, &term)| groups[cell([n / c / b, n / c % b, n % c])].push(term));
            bits(groups.into_iter().map(exact))
        };
        let wanted = [
            by(0.75, a, &|[i, ..]| i),
            by(0.75, c, &|[.., k]| k),
            by(0.75, a * b, &|[i, j, _]| i * b + j),
            by(0.75, c * a, &|[i, _, k]| k * a + i),
            by(0.0, 1, &|_| 0),
        ];
        on_every_device(|device| margins(device, shape, &terms).map(|got| assert!(got == wanted, "{shape:?}")));
    }
    for shape in [[3, 40, 70], [70, 30, 3], [2, 1, 2100], [1, 1, 1]] {
        check::<f32>(shape);
        check::<f64>(shape);
    }
}

#[test]
fn short_sums_are_the_same_whether_or_not_a_quick_one_is_certain() {
    fn of<T: Float>(device: &Device, shape @ [a, b, c]: [usize; 3]) -> Result<Vec<Vec<u64>>> {
        let (mut random, wide) = (Rng::with_seed(5), wide::<T>(a * b * c));
        let u = Grid::from_fn(device, shape, |[s, j, i]| match j % 4 {
            0 => wide[(s * b + j) * c + i],
            1 => T::of([0.0, -0.0, -0.0, 1.0, -1.0, 2.0_f64.powi(-24), 2.0_f64.powi(-53), 1e-30][random.usize(..8)]),
            _ => T::of(random.f64() - 0.3),
        })?;
        let start = |shape| Grid::from_fn(device, shape, |[_, i]| T::of([-0.0, 0.75][i % 2]));
        let (mut first, mut second, mut rows) = (start([b, c])?, start([b, c])?, start([a, b])?);
        moments(&u, &mut first, &mut second, &mut rows)?;
        Ok([first.to_vec()?, second.to_vec()?, rows.to_vec()?].map(bits).into())
    }
    let interpreter = Device::open("reference").unwrap();
    on_every_device(|device| {
        testing::force_plan(device, Some(Plan::uniform(1, Mapping::Plain(Plain { block: [128, 2] }))));
        assert_eq!(of::<f32>(device, [7, 50, 3])?, of::<f32>(&interpreter, [7, 50, 3])?);
        assert_eq!(of::<f64>(device, [5, 41, 6])?, of::<f64>(&interpreter, [5, 41, 6])?);
        // The first region is empty.
        assert_eq!(of::<f32>(device, [7, 1, 3])?, of::<f32>(&interpreter, [7, 1, 3])?);
        Ok(())
    });
}

#[test]
fn a_target_is_rounded_after_each_statement_and_each_step() {
    let terms = cancelling::<f32>(&mut Rng::with_seed(3), 5 * 40, [-20, 20]);
    let mut wanted = [0.0; 6];
    for (shift, weight) in [(0, 1.0), (0, -0.5), (1, 1.0)].repeat(2) {
        for (cell, row) in wanted[shift..].iter_mut().zip(terms.chunks(40)) {
            *cell = exact(row.iter().map(|term| weight * term).chain([*cell]));
        }
    }
    on_every_device(|device| {
        let mut rows = Grid::zeros(device, [6])?;
        shifted(&Grid::from_vec(device, [5, 40], terms.clone())?, &mut rows)?;
        assert_eq!(bits(rows.to_vec()?), bits(wanted));
        Ok(())
    });
}

/// Terms of all sizes, of which a sum leaves many out.
fn wide<T: Float>(count: usize) -> Vec<T> {
    cancelling(&mut Rng::with_seed(4), count, [T::EXPONENTS[0], T::EXPONENTS[1] - 40])
}

fn wide_drift<T: Float>(device: &Device, shape: [usize; 2], steps: usize) -> Result<Vec<u64>> {
    let (mut u, mut history) =
        (Grid::from_vec(device, shape, wide::<T>(shape[0] * shape[1]))?, Grid::zeros(device, [steps])?);
    let sum = drift(&mut u, &mut history, steps)?;
    Ok(bits(history.to_vec()?.into_iter().chain([sum])))
}

/// The results of all programs on such terms.
pub fn wide_sums<T: Float>(device: &Device, [a, b, c]: [usize; 3], steps: usize) -> Result<Vec<Vec<u64>>> {
    let (terms, mut rows) = (wide::<T>(a * b * c), Grid::zeros(device, [a * b + 1])?);
    let mut all = margins(device, [a, b, c], &terms)?;
    shifted(&Grid::from_vec(device, [a * b, c], terms)?, &mut rows)?;
    all.extend([bits(rows.to_vec()?), wide_drift::<T>(device, [a * b, c], steps)?]);
    Ok(all)
}

/// A kernel whose threads have so many `cells` of each row of a `chunk`.
fn marching(cells: u32, threads: u32, chunk: u32) -> Option<Plan> {
    let (block, buffering) = ([threads, 1], vec![Strategy::ReadOnly]);
    let march = March {
        walk: Some(0),
        cells,
        rows: 1,
        block,
        resident: 1,
        unroll: 1,
        chunk,
        prefetch: false,
        computes_planes: false,
        buffering,
    };
    Some(Plan::uniform(1, Mapping::March(march)))
}

#[test]
fn no_engine_or_plan_changes_a_sum_of_terms_of_all_sizes() {
    let interpreter = Device::open("reference").unwrap();
    on_every_device(|device| {
        let same = |run: &dyn Fn(&Device) -> Result<Vec<Vec<u64>>>| Result::Ok(run(device)? == run(&interpreter)?);
        assert!(same(&|device| wide_sums::<f32>(device, [5, 6, 70], 3))?);
        assert!(same(&|device| wide_sums::<f64>(device, [6, 5, 70], 3))?);
        testing::force_plan(device, marching(4, 5, 2));
        assert!(same(&|device| Ok(vec![wide_drift::<f32>(device, [30, 70], 3)?]))?);
        testing::force_plan(device, marching(1, 150, 64));
        assert!(same(&|device| Ok(vec![wide_drift::<f64>(device, [30, 170], 3)?]))?);
        Ok(())
    });
}

#[test]
fn nor_do_the_vectors_threads_and_tiles_of_a_cpu() -> Result<()> {
    // Large enough for threads.
    let both =
        |device: &Device| Ok([wide_sums::<f32>(device, [9, 8, 900], 2)?, wide_sums::<f64>(device, [300, 31, 7], 2)?]);
    let wanted: Result<_> = both(&Device::open("reference")?);
    let wanted = wanted?;
    let blockings = [Some(Blocking { depth: 2, tile: [9, 9, 9, 100], cuts: [0, 0, 3, 0] }), None];
    for ((simd, threads), blocking) in Simd::available().zip([7, 1, 3]).zip(blockings.into_iter().cycle()) {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        assert!(pool.install(|| both(&testing::cpu(simd, blocking)))? == wanted, "{simd:?} on {threads} threads");
    }
    Ok(())
}

/// A thread's limbs would overflow without carries, and a GPU folds the parts of its blocks more than once.
#[test]
fn many_terms_of_one_sign_are_all_counted() {
    on_every_device(|device| {
        let rows = 1100;
        for chunk in [rows as u32, 1] {
            testing::force_plan(device, marching(4, 1, chunk));
            let term = 8e6_f32.next_up();
            let (mut u, mut history) = (Grid::from_fn(device, [rows, 4], |_| term)?, Grid::zeros(device, [1])?);
            drift(&mut u, &mut history, 1)?;
            assert_eq!(history.get([0])?, exact([1.0, 2.0, 3.0, 4.0].map(|weight| weight * term).repeat(rows)));
        }
        Ok(())
    });
}
