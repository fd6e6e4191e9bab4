//! Splits a table of weights whose rows are multiples of each other into outer products.
//!
//! With `r = a[j - 1] + 2 a[j] + a[j + 1]`, the table `[1 2 1; 3 6 3; 5 10 5]` is
//! `r[i - 1] + 3 r[i] + 5 r[i + 1]`. A row is divided only by what all its weights contain exactly:
//! a host value that is a factor of each, and the greatest common divisor of the constants' digits.

use super::addend::Addend;
use std::collections::BTreeMap;
use stencil_ir::{Element, MAX_RANK, Node, NodeId, Nodes, Offset, Op, Type, Value};

/// The most host values that a weight is taken apart into.
const MAX_SYMBOLS: usize = 16;
/// A weight is scaled to one only if no other of its row is over `2^this` times as large.
const MAX_GROWTH: i32 = 8;

/// A positive weight, as `odd * 2^exponent * symbols`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Monomial {
    odd: u64,
    exponent: i32,
    symbols: Vec<Element>,
}

/// Rows or planes of a table that are multiples of one pattern.
pub(super) struct OuterProduct {
    /// The pattern's terms.
    pub pattern: Vec<Addend>,
    /// Each row's sign and factor, and where it has the pattern.
    pub rows: Vec<(bool, Option<Element>, Offset)>,
}

/// Splits `addends` into outer products along the axes from `axis` on, and the terms that fit none.
pub(super) fn split(nodes: &mut Nodes, addends: &[Addend], axis: usize) -> (Vec<OuterProduct>, Vec<Addend>) {
    let (mut rows, mut rest) = (BTreeMap::<(NodeId, Offset), Vec<Addend>>::new(), Vec::new());
    for &addend in addends {
        let place = (axis..MAX_RANK).fold(addend.value.shift, |shift, axis| shift.with(axis, 0));
        rows.entry((addend.value.node, place)).or_default().push(addend);
    }
    let mut alike: BTreeMap<Vec<Addend>, Vec<_>> = BTreeMap::new();
    for mut row in rows.into_values() {
        row.sort_by_key(|addend| addend.value);
        match (row.len() > 1).then(|| divided(nodes, &row)).flatten() {
            Some((factor, pattern)) => alike.entry(pattern).or_default().push((factor, row)),
            None => rest.extend(row),
        }
    }
    let mut products = Vec::new();
    for (pattern, rows) in alike {
        // Two rows that differ at most in sign are mirror planes, which need no division.
        if rows.len() > 2 || rows.iter().any(|(factor, _)| *factor != rows[0].0) {
            let rows = rows.iter().map(|(factor, row)| (row[0].negative, *factor, row[0].value.shift)).collect();
            products.push(OuterProduct { pattern, rows });
        } else {
            rest.extend(rows.into_iter().flat_map(|(_, row)| row));
        }
    }
    (products, rest)
}

/// The common factor of a row's weights, and the row without that, its first sign and its place.
fn divided(nodes: &mut Nodes, row: &[Addend]) -> Option<(Option<Element>, Vec<Addend>)> {
    let ty = nodes.ty(row[0].value.node);
    let mut weights: Vec<Monomial> = row.iter().map(|addend| Monomial::of(nodes, addend.weight)).collect();
    let mut factor = Monomial { odd: weights.iter().map(|weight| weight.odd).fold(0, gcd), ..Monomial::ONE };
    weights.iter_mut().for_each(|weight| weight.odd /= factor.odd);
    for symbol in weights[0].symbols.clone() {
        let positions: Option<Vec<usize>> =
            weights.iter().map(|weight| weight.symbols.iter().position(|&other| other == symbol)).collect();
        if let Some(positions) = positions {
            weights.iter_mut().zip(positions).for_each(|(weight, position)| _ = weight.symbols.remove(position));
            factor.symbols.push(symbol);
        }
    }
    factor.exponent = scale(&weights, ty);
    let mut pattern = Vec::new();
    for (addend, weight) in row.iter().zip(weights) {
        pattern.push(Addend {
            negative: addend.negative ^ row[0].negative,
            weight: Monomial { exponent: weight.exponent - factor.exponent, ..weight }.built(nodes, ty)?,
            value: nodes.shifted(addend.value, -row[0].value.shift),
        });
    }
    Some((factor.built(nodes, ty)?, pattern))
}

/// The power of two to take out of a row. Floats are left near one, so that the inner sum overflows
/// hardly sooner than its terms; and exactly one where possible, which saves a product.
fn scale(weights: &[Monomial], ty: Type) -> i32 {
    if ty.is_integer() {
        return weights.iter().map(|weight| weight.exponent).min().unwrap_or(0);
    }
    let top = weights.iter().map(|weight| weight.exponent + weight.odd.ilog2() as i32).max().unwrap_or(0);
    let powers = weights.iter().filter(|weight| weight.odd == 1).map(|weight| weight.exponent);
    powers.max().filter(|exponent| top - exponent <= MAX_GROWTH).unwrap_or(top)
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// A number as `odd * 2^exponent`, if it is positive and normal.
fn digits(value: Value) -> Option<(u64, i32)> {
    let (whole, exponent) = match value.as_f64() {
        x if !x.is_normal() || x < 0.0 => return None,
        _ if value.ty().is_integer() => (value.as_i64().unsigned_abs(), 0),
        x => ((x.to_bits() & ((1 << 52) - 1)) | (1 << 52), (x.to_bits() >> 52) as i32 - 1075),
    };
    Some((whole >> whole.trailing_zeros(), exponent + whole.trailing_zeros() as i32))
}

impl Monomial {
    const ONE: Monomial = Monomial { odd: 1, exponent: 0, symbols: Vec::new() };

    fn of(nodes: &Nodes, weight: Option<Element>) -> Monomial {
        let (mut constant, mut symbols) = (None, Vec::new());
        let mut open = Vec::from_iter(weight);
        while let Some(element) = open.pop() {
            match &nodes[element.node] {
                Node::Apply(Op::Mul, operands) if symbols.len() + open.len() < MAX_SYMBOLS => open.extend(operands),
                Node::Const(value) if constant.is_none() && digits(*value).is_some() => constant = digits(*value),
                _ => symbols.push(element),
            }
        }
        symbols.sort();
        let (odd, exponent) = constant.unwrap_or((1, 0));
        Monomial { odd, exponent, symbols }
    }

    /// Its element, or none for one. Fails if `ty` cannot hold its constant exactly.
    fn built(self, nodes: &mut Nodes, ty: Type) -> Option<Option<Element>> {
        let constant = match ty.is_integer() {
            true => ty.of((self.odd << self.exponent) as i64),
            false => Value::F64(self.odd as f64 * power_of_two(self.exponent)?).cast(ty),
        };
        if digits(constant) != Some((self.odd, self.exponent)) {
            return None;
        }
        let constant = (constant != ty.of(1)).then(|| nodes.constant(constant));
        Some(constant.into_iter().chain(self.symbols).reduce(|product, next| nodes.apply(Op::Mul, &[product, next])))
    }
}

fn power_of_two(exponent: i32) -> Option<f64> {
    (-1022..=1023).contains(&exponent).then(|| f64::from_bits(((exponent + 1023) as u64) << 52))
}
