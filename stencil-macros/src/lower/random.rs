//! Random numbers, from the counter-based generator Philox4x32-10 (Salmon et al., SC 2011).
//!
//! The key is the seed and the step, and the counter is the point. So no order of cells or ranks changes a number.

use super::{Lowerer, Values};
use crate::check::ir::{Expr, Random};
use crate::error::{Fallible, Source, all};
use crate::method::Distribution;
use crate::tree::Tree;
use stencil_ir::{Element, Function, Nodes, Op, Type, Value};

const ROUNDS: usize = 10;
const MULTIPLIERS: [i64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [i64; 2] = [0x9E37_79B9, 0xBB67_AE85];

impl<'a> Lowerer<'a, '_> {
    pub(super) fn random(&mut self, random: &'a Random<'a>, at: Source) -> Fallible<Values> {
        let Random { distribution, ty, key, point } = random;
        self.spend(12 * ROUNDS, at)?;
        let key = all(key.iter().map(|word: &Expr| self.number(word)))?;
        let (point, ty) = (self.argument(point)?, self.type_of(*ty));
        let nodes = self.nodes();
        let (key, counter) = ([0, 1].map(|at| low(nodes, key[at])), counter(nodes, &point.leaves()));
        let [a, b, c, d] = philox(nodes, key, counter);
        let number = match distribution {
            Distribution::Bits => return Ok(Tree::list([a, b, c, d].map(Tree::Leaf).into())),
            Distribution::Uniform => uniform(nodes, ty, [a, b]),
            Distribution::Normal => {
                let uniforms = [[a, b], [c, d]].map(|words| uniform(nodes, ty, words));
                box_muller(nodes, ty, uniforms)
            }
        };
        Ok(Tree::Leaf(number))
    }
}

fn low(nodes: &mut Nodes, integer: Element) -> Element {
    nodes.apply(Op::Cast(Type::U32), &[integer])
}

fn high(nodes: &mut Nodes, integer: Element) -> Element {
    let wide = nodes.apply(Op::Cast(Type::I64), &[integer]);
    let moved = nodes.with_constant(Op::Shr, wide, 32);
    low(nodes, moved)
}

/// The low words of the indices, and then as many of their high words as fit.
fn counter(nodes: &mut Nodes, point: &[&Element]) -> [Element; 4] {
    std::array::from_fn(|word| match (point.get(word), word.checked_sub(point.len()).and_then(|at| point.get(at))) {
        (Some(&&index), _) => low(nodes, index),
        (_, Some(&&index)) => high(nodes, index),
        _ => nodes.constant(Value::U32(0)),
    })
}

fn philox(nodes: &mut Nodes, mut key: [Element; 2], mut words: [Element; 4]) -> [Element; 4] {
    for _ in 0..ROUNDS {
        let [first, second] = [0, 1].map(|pair| {
            let wide = nodes.apply(Op::Cast(Type::I64), &[words[2 * pair]]);
            nodes.with_constant(Op::Mul, wide, MULTIPLIERS[pair])
        });
        let [[a, b], [c, d]] = [(second, 0), (first, 1)].map(|(product, pair)| {
            let upper = high(nodes, product);
            let mixed = nodes.apply(Op::Xor, &[upper, words[2 * pair + 1]]);
            [nodes.apply(Op::Xor, &[mixed, key[pair]]), low(nodes, product)]
        });
        (words, key) = ([a, b, c, d], [0, 1].map(|pair| nodes.with_constant(Op::Add, key[pair], KEY_STEPS[pair])));
    }
    words
}

/// A multiple of 2^-24 or of 2^-53, from 0 and below 1. Nothing in it rounds.
fn uniform(nodes: &mut Nodes, ty: Type, words: [Element; 2]) -> Element {
    let parts: &[(i64, i32)] = if ty == Type::F32 { &[(8, -24)] } else { &[(0, -32), (11, -53)] };
    let terms = Vec::from_iter(parts.iter().zip(words).map(|(&(dropped, exponent), word)| {
        let kept = nodes.with_constant(Op::Shr, word, dropped);
        let float = nodes.apply(Op::Cast(ty), &[kept]);
        times(nodes, 2f64.powi(exponent), float)
    }));
    let sum = terms.into_iter().reduce(|a, b| nodes.apply(Op::Add, &[a, b])).expect("there is one");
    nodes.apply(Op::Group, &[sum])
}

fn box_muller(nodes: &mut Nodes, ty: Type, [size, turn]: [Element; 2]) -> Element {
    let one = nodes.constant(ty.of(1));
    let positive = nodes.apply(Op::Sub, &[one, size]);
    let logarithm = nodes.apply(Op::Call(Function::Ln), &[positive]);
    let (square, angle) = (times(nodes, -2.0, logarithm), times(nodes, std::f64::consts::TAU, turn));
    let factors = [nodes.apply(Op::Sqrt, &[square]), nodes.apply(Op::Call(Function::Cos), &[angle])];
    let product = nodes.apply(Op::Mul, &factors);
    nodes.apply(Op::Group, &[product])
}

fn times(nodes: &mut Nodes, factor: f64, x: Element) -> Element {
    let factor = nodes.constant(Value::F64(factor).cast(nodes.ty(x.node)));
    let product = nodes.apply(Op::Mul, &[factor, x]);
    nodes.apply(Op::Group, &[product])
}
