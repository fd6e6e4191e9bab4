use super::FloatSum;
use crate::number::divisor::tests::hard_number;
use crate::number::{Immediate, Op, Reducer, Value};
use fastrand::Rng;
use num_bigint::BigInt;
use std::collections::BTreeSet;

const SUMS: [FloatSum; 2] = [FloatSum::F32, FloatSum::F64];

fn exponent(sum: FloatSum, term: Value) -> i64 {
    (term.bits() >> sum.fraction) as i64 & (2 * sum.bias + 1)
}

/// A finite float, in units of the least.
fn whole(sum: FloatSum, term: Value) -> BigInt {
    let (exponent, fraction) = (exponent(sum, term), term.bits() & ((1 << sum.fraction) - 1));
    let magnitude = BigInt::from(fraction | u64::from(exponent > 0) << sum.fraction) << (exponent.max(1) - 1);
    if term.as_f64() < 0.0 { -magnitude } else { magnitude }
}

/// Rust reads decimals with one correct rounding.
fn nearest(sum: FloatSum, number: &BigInt) -> Value {
    let places = sum.bias + sum.fraction - 1;
    let text = format!("{}e-{places}", number * BigInt::from(5).pow(places as u32));
    if sum.is_single() { Value::F32(text.parse().unwrap()) } else { Value::F64(text.parse().unwrap()) }
}

fn of_two_highest_bins(sum: FloatSum, terms: &[Value]) -> BigInt {
    let bin = |term: &Value| (exponent(sum, *term) + sum.offset) / sum.width();
    let least = BTreeSet::from_iter(terms.iter().map(bin)).into_iter().nth_back(1).unwrap_or(0);
    terms.iter().filter(|term| bin(term) >= least).map(|&term| whole(sum, term)).sum()
}

/// In a random order, in batches of random lengths, and in totals that are merged at random.
fn summed(random: &mut Rng, sum: FloatSum, terms: &[Value]) -> Value {
    let (a, mut terms) = (&mut Immediate, terms.to_vec());
    random.shuffle(&mut terms);
    let old = terms.pop().unwrap();
    let mut totals = vec![Reducer::Sum.accumulator(sum.ty).start(); 3];
    let length = random.usize(1..=terms.len().clamp(1, sum.terms_between_carries()));
    for batch in terms.chunks_mut(length) {
        let total = &mut totals[random.usize(..3)];
        loop {
            let peaks = batch.iter().fold(sum.peaks(a, batch[0]), |peaks, &term| sum.raise(a, peaks, term));
            let (bin, mut digits) = (sum.bin(a, peaks), sum.digits(a, batch.len()));
            batch.iter_mut().for_each(|term| *term = sum.split(a, &bin, &mut digits, *term));
            sum.admit(a, total, bin.header);
            sum.deposit(a, total, &bin, &digits);
            if !sum.needs_lower(a, total, &bin, &digits).is_true() {
                break sum.carry(a, total);
            }
        }
    }
    if random.bool() {
        let mut total = through_a_table(sum, &totals);
        match old.as_f64() == 0.0 {
            true => total[0] = sum.header_with_zero(a, &total, old),
            false => sum.add_without_carry(a, &mut total, old),
        }
        let is_short = sum.is_in_one_bin(a, &total).is_true();
        return if is_short { sum.rounded_from_one_bin(a, &total) } else { sum.rounded(a, &total) };
    }
    let mut total = totals.pop().unwrap();
    totals.iter().for_each(|other| sum.merge(a, &mut total, other));
    sum.finish(a, &total, old)
}

fn through_a_table(sum: FloatSum, totals: &[Vec<Value>]) -> Vec<Value> {
    let (a, mut rows) = (&mut Immediate, vec![vec![Value::I64(0); sum.row_length()]; sum.bins() + 2]);
    let mut header = sum.word_type().of(0);
    for total in totals {
        header = Op::Or.evaluate(&[header, total[0]]);
        for (bin, row) in sum.rows(a, total[0]).into_iter().enumerate() {
            for (own, piece) in rows[row.as_i64() as usize].iter_mut().zip(sum.pieces(a, total, bin)) {
                *own = Value::I64(own.as_i64() + piece.as_i64());
            }
        }
    }
    let limbs = sum.rows(a, header).map(|row| sum.limbs_of(a, &rows[row.as_i64() as usize]));
    [vec![header], limbs.concat()].concat()
}

/// A few hard numbers, with their negatives, their neighbours and what lies half their last bit away.
fn hard_terms(random: &mut Rng, sum: FloatSum) -> Vec<Value> {
    let mut terms = vec![hard_number(random, sum.ty)];
    for _ in 0..random.usize(..8) {
        let earlier = terms[random.usize(..terms.len())];
        let lower = |by: i64| ((exponent(sum, earlier) - by).max(0) as u64) << sum.fraction;
        let term = match random.u32(..6) {
            0 => hard_number(random, sum.ty),
            1 => Value::from_bits(sum.ty, earlier.bits() ^ 1),
            2 => Value::from_bits(sum.ty, lower(sum.fraction + 1)),
            3 => Value::from_bits(sum.ty, lower(random.i64(0..4 * sum.width())) | random.u64(..1 << sum.fraction)),
            _ => earlier,
        };
        terms.push(if random.bool() { term } else { Op::Neg.evaluate(&[term]) });
    }
    terms
}

#[test]
fn a_sum_is_that_of_the_two_highest_bins_rounded_once() {
    let mut random = Rng::with_seed(1);
    for sum in SUMS {
        let mut inexact = 0;
        for _ in 0..20_000 {
            let terms = hard_terms(&mut random, sum);
            let (got, numbers) = (summed(&mut random, sum, &terms), terms.iter().map(|term| term.as_f64()));
            if numbers.clone().any(|number| !number.is_finite()) {
                let wanted: f64 = numbers.filter(|number| !number.is_finite()).sum();
                assert!(got.as_f64() == wanted || (got.as_f64().is_nan() && wanted.is_nan()), "{got:?} of {terms:?}");
                continue;
            }
            let (kept, all) = (of_two_highest_bins(sum, &terms), terms.iter().map(|&term| whole(sum, term)));
            let is_minus_zero = numbers.clone().all(|number| number == 0.0 && number.is_sign_negative());
            assert_eq!(got, if is_minus_zero { terms[0] } else { nearest(sum, &kept) }, "{terms:?}");

            let (error, greatest) =
                (all.clone().sum::<BigInt>() - kept, all.map(|it| it.into_parts().1).max().unwrap());
            assert!(error.magnitude() << sum.width() <= greatest * terms.len(), "{terms:?}");
            inexact += usize::from(error != BigInt::ZERO);
        }
        assert!(inexact > 100, "{inexact}");
    }
}

fn compensated(sum: FloatSum, terms: &[Value]) -> Option<Value> {
    let a = &mut Immediate;
    let all = terms.iter().fold(sum.compensated(a), |all, &term| sum.compensate(a, all, term));
    let [result, is_certain] = sum.settled(a, all, terms.len());
    is_certain.is_true().then_some(result)
}

#[test]
fn a_compensated_sum_is_the_same_whenever_it_is_certain() {
    let mut random = Rng::with_seed(3);
    for sum in SUMS {
        let mut certain = 0;
        for _ in 0..50_000 {
            let mut terms = Vec::from_iter((0..random.usize(1..4)).flat_map(|_| hard_terms(&mut random, sum)));
            random.shuffle(&mut terms);
            if let Some(result) = compensated(sum, &terms) {
                assert_eq!(result, summed(&mut random, sum, &terms), "{terms:?}");
                certain += 1;
            }
        }
        assert!((10_000..45_000).contains(&certain), "{certain}");
    }
}

#[test]
fn a_compensated_sum_of_usual_terms_is_certain() {
    let mut random = Rng::with_seed(4);
    for (sum, count) in SUMS.into_iter().flat_map(|sum| [2, 3, 32, FloatSum::MOST_COMPENSATED].map(|it| (sum, it))) {
        let mut in_doubt = 0;
        for _ in 0..1000 {
            let terms = Vec::from_iter((0..count).map(|_| Value::F64(random.f64() - 0.3).cast(sum.ty)));
            let result = compensated(sum, &terms);
            assert!(result.is_none_or(|result| result == summed(&mut random, sum, &terms)), "{terms:?}");
            in_doubt += usize::from(result.is_none());
        }
        assert!(in_doubt <= count / 32, "{in_doubt} sums of {count}");
    }
}

#[test]
fn limbs_hold_the_most_terms_that_they_are_given() {
    let mut random = Rng::with_seed(2);
    for (sum, sign) in SUMS.into_iter().flat_map(|sum| [(sum, 0), (sum, sum.sign() as u64)]) {
        let least = ((sum.highest_bin() / 2 * sum.width() - sum.offset) as u64) << sum.fraction;
        // The greatest fraction, and the greatest number of the bin.
        for bits in [least | ((1 << (sum.fraction - 1)) - 1), least + ((sum.width() as u64) << sum.fraction) - 1] {
            let (term, count) = (Value::from_bits(sum.ty, bits | sign), 3 * sum.terms_between_carries());
            for _ in 0..10 {
                assert_eq!(summed(&mut random, sum, &vec![term; count]), nearest(sum, &(whole(sum, term) * count)));
            }

            let mut total = Reducer::Sum.accumulator(sum.ty).start();
            sum.add(&mut Immediate, &mut total, term);
            for doublings in 1..=FloatSum::MOST_TERMS.ilog2() {
                let same = total.clone();
                sum.merge(&mut Immediate, &mut total, &same);
                let wanted = whole(sum, term) * ((1_u64 << doublings) + 1);
                assert_eq!(sum.finish(&mut Immediate, &total, term), nearest(sum, &wanted));
            }
        }
    }
}
