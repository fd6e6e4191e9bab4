//! Each operation against its definition in plain Rust.

use super::on_every_engine;
use crate::capabilities;
use crate::language::line;
use crate::plans::tiled_plans;
use fastrand::Rng;
use stencil_runtime::testing::{force_plan, limits};
use stencil_runtime::{Grid, Real, Result, stencil};
use stencil_tests::float_bits;

const SHAPE: [usize; 2] = [40, 75];

stencil! {
    /// These keep a loop on the CPU from being vectorised.
    #[subnormals(flush)]
    fn remainders<T: Real>(out: &mut Grid<[T; 2], 2>, operands: &Grid<[T; 3], 2>) -> Result<()> {
        forall (i, j) in out { out = [operands[0] % operands[1], operands[0].rem_euclid(operands[1])]; }
        Ok(())
    }

    #[subnormals(flush)]
    fn convert(narrow: &mut Grid<f32, 1>, wide: &mut Grid<f64, 1>) -> Result<()> {
        forall i in narrow { (narrow, wide) = (wide as f32, narrow as f64); }
        Ok(())
    }
}

fn taken<T: Real>(x: T) -> T {
    if x.abs() < T::min_positive_value() { T::zero().copysign(x) } else { x }
}

/// The result of an operation, from one that multiplies it by a power of two before it rounds it.
fn rounded<T: Real>(operation: impl Fn(T) -> T) -> T {
    let (plain, scale) = (operation(T::one()), T::of(256.0));
    if operation(scale).abs() < scale * T::min_positive_value() { T::zero().copysign(plain) } else { taken(plain) }
}

fn expected<T: Real>([first, second, third]: [T; 3], host: T) -> ([T; 24], [T; 2]) {
    let [a, b, c, host] = [first, second, third, host].map(taken);
    let (product, quotient) = (|x: T, y: T| rounded(|by| x * by * y), |x: T, y: T| rounded(|by| x * by / y));
    let fused = |c: T| rounded(|by| (a * by).mul_add(b, c * by));
    let [least, greatest] = if a.into().total_cmp(&b.into()).is_lt() { [a, b] } else { [b, a] };
    let [least, greatest] = if a.is_nan() || b.is_nan() { [a.min(b); 2] } else { [least, greatest] };
    let rest = taken(a % b);
    #[rustfmt::skip]
    let results = [
        taken(a + b), taken(a - b), product(a, b), quotient(a, b), fused(c), fused(-c), a.sqrt(), -a, a.abs(), least,
        greatest, a.floor(), a.copysign(b), a.ceil(), first, if c < T::zero() { first } else { second },
        T::of(f64::from(a < b)) * c, a, a, quotient(a, T::of(3.0)), quotient(a, T::of(4.0)), product(a, host),
        quotient(a, host), product(T::of(if a == b { 1e-30 } else { 3e-30 }), T::of(1e-10)),
    ];
    (results, [rest, if rest < T::zero() { taken(rest + b.abs()) } else { rest }])
}

/// Special numbers, tiny ones, and those with a result within an ulp or two of the least normal number.
fn operands<T: Real>(random: &mut Rng) -> [T; 3] {
    let (least, ulp) = (T::min_positive_value(), T::epsilon());
    let specials =
        [T::zero(), least * ulp, least - least * ulp, least, T::one(), T::max_value(), T::infinity(), T::nan()];
    let mut drawn = [0; 3].map(|_| {
        let size = match random.u32(..4) {
            0 => specials[random.usize(..specials.len())],
            kind => T::of(4.0 * random.f64()) * [least, least.sqrt(), T::one()][kind as usize - 1],
        };
        if random.bool() { size } else { -size }
    });
    let [a, _, c] = drawn.map(taken);
    let nudge = T::one() + ulp * T::of(f64::from(random.i32(-2..=2)) / 2.0);
    match random.u32(..6) {
        0 => drawn[1] = least / a * nudge,
        1 => drawn[1] = (least - c) / a * nudge,
        2 => drawn[1] = -c / a * nudge,
        3 => drawn[..2].copy_from_slice(&[T::of(4.0) * least * nudge, T::of(4.0)]),
        _ => {}
    }
    drawn
}

fn compare<T: Real>() {
    let mut random = Rng::with_seed(1);
    let cells = Vec::from_iter((0..SHAPE[0] * SHAPE[1]).map(|_| operands::<T>(&mut random)));
    // Those for which flushing the result of IEEE arithmetic would be wrong.
    let is_telling =
        |&&cell: &&[T; 3]| taken(taken(cell[0]) * taken(cell[1])).abs() > expected(cell, T::one()).0[2].abs();
    assert!(cells.iter().filter(is_telling).count() >= 10);
    on_every_engine(|device| {
        if size_of::<T>() == 8 && !capabilities::of(device).has_f64 {
            return Ok(());
        }
        let tiled = tiled_plans().into_iter().filter(|_| limits(device).is_some()).map(Some);
        let (operands, mut results, mut rests) =
            (Grid::from_vec(device, SHAPE, cells.clone())?, Grid::zeros(device, SHAPE)?, Grid::zeros(device, SHAPE)?);
        remainders(&mut rests, &operands)?;
        for plan in [None].into_iter().chain(tiled) {
            force_plan(device, plan);
            for host in [T::of(0.7), T::min_positive_value() / T::of(-2.0)] {
                stencil_optimised::flushing(&mut results, &operands, host)?;
                for ((results, rests), &cell) in results.to_vec()?.iter().zip(rests.to_vec()?).zip(&cells) {
                    let (wanted, wanted_rests) = expected(cell, host);
                    let pairs = results.iter().chain(&rests).zip(wanted.iter().chain(&wanted_rests));
                    for (number, (&got, &wanted)) in pairs.enumerate() {
                        assert!(
                            float_bits(got) == float_bits(wanted),
                            "result {number} of {cell:?}: {got:e}, not {wanted:e}"
                        );
                    }
                }
            }
        }
        Ok(())
    });
}

#[test]
fn in_f32() {
    compare::<f32>();
}

#[test]
fn in_f64() {
    compare::<f64>();
}

#[test]
fn between_the_types() {
    let least = f64::from(f32::MIN_POSITIVE);
    let near = (-12..12).map(|eighths| least * (1.0 + f64::from(eighths) * f64::from(f32::EPSILON) / 8.0));
    let wide = Vec::from_iter(near.chain([1e-320, least / 9.0, 0.1, 1e300]).flat_map(|x| [x, -x]));
    let narrow = Vec::from_iter(wide.iter().map(|&x| x as f32));
    on_every_engine(|device| {
        if capabilities::of(device).has_f64 {
            let (mut narrowed, mut widened) = (line(device, &narrow)?, line(device, &wide)?);
            convert(&mut narrowed, &mut widened)?;
            let wanted = wide.iter().map(|&x| rounded(|by: f32| (x * f64::from(by)) as f32));
            assert!(narrowed.to_vec()?.into_iter().map(float_bits).eq(wanted.map(float_bits)));
            assert!(widened.to_vec()?.into_iter().map(float_bits).eq(narrow.iter().map(|&x| float_bits(taken(x)))));
        }
        Ok(())
    });
}
