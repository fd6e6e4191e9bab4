//! The two cells on either side of a position, along one axis and through its boundary rules.
//!
//! On four periodic cells, 3.25 lies between cell 3, with the weight 0.75, and cell 0. This is stated once, over any
//! [`Arithmetic`], so that the host finds the same cells as the kernels do.

use crate::boundary::{Folded, Rule, fold};
use crate::number::{Arithmetic, Op, Type, Value};

/// The rules cannot overflow on an index up to this far from the grid.
const FAR: f64 = (1_u64 << 61) as f64;

/// One of the two cells.
pub struct Side<N> {
    /// The cell that is read.
    pub cell: Folded<N>,
    /// An `f64`.
    pub weight: N,
    /// False for the upper cell of a position that lies on the lower one.
    pub counts: N,
}

/// The cells below and above `position`, an `f64` within the `limits`, on an axis of `extent` cells.
pub fn sides<A: Arithmetic>(
    a: &mut A,
    rules: [Rule<A::Number>; 2],
    position: A::Number,
    extent: A::Number,
) -> [Side<A::Number>; 2] {
    let [zero, one, next, always] =
        [Value::F64(0.0), Value::F64(1.0), Value::I64(1), Value::Bool(true)].map(|value| a.constant(value));
    let floor = a.apply(Op::Floor, &[position]);
    let past = a.apply(Op::Sub, &[position, floor]);
    let below = index(a, rules, floor, extent);
    let lower = (below, a.apply(Op::Sub, &[one, past]), always);
    let upper = (a.apply(Op::Add, &[below, next]), past, a.apply(Op::Ne, &[past, zero]));
    [lower, upper].map(|(index, weight, counts)| Side { cell: fold(a, rules, index, extent), weight, counts })
}

/// An `i64` that the rules treat as they would `whole`, which may be too large for one.
fn index<A: Arithmetic>(a: &mut A, rules: [Rule<A::Number>; 2], whole: A::Number, extent: A::Number) -> A::Number {
    if matches!(rules, [Rule::None, Rule::None]) {
        return a.apply(Op::Cast(Type::I64), &[whole]);
    }
    let [low, high] = [-FAR, FAR].map(|end| a.constant(Value::F64(end)));
    let raised = a.apply(Op::Max, &[whole, low]);
    let near = a.apply(Op::Min, &[raised, high]);
    let index = a.apply(Op::Cast(Type::I64), &[near]);
    let Some(cycle) = cycle(a, rules, extent) else { return index };

    // One cycle further out than the remainder, since an odd mirror's own cell is unlike its images.
    let length = a.apply(Op::Cast(Type::F64), &[cycle]);
    let parts = [Op::Rem, Op::Copysign].into_iter().zip([[whole, length], [length, whole]]).map(|(op, operands)| {
        let part = a.apply(op, &operands);
        a.apply(Op::Cast(Type::I64), &[part])
    });
    let parts: Vec<_> = parts.collect();
    let (is_near, alike) = (a.apply(Op::Eq, &[near, whole]), a.apply(Op::Add, &parts));
    a.apply(Op::Select, &[is_near, index, alike])
}

/// A distance after which the reads outside the grid repeat, if the rules never stop.
fn cycle<A: Arithmetic>(a: &mut A, rules: [Rule<A::Number>; 2], extent: A::Number) -> Option<A::Number> {
    // Two round trips between two bounces restore the sign too.
    let mirrors = rules.iter().filter(|rule| rule.is_mirror()).count() as i64;
    let numbers = match rules {
        [Rule::Periodic, _] => [1, 0, 1],
        [low, high] if low.bounces() && high.bounces() => [4, 2 * mirrors, 4],
        _ => return None,
    };
    let [lengths, skipped, least] = numbers.map(|number| a.constant(Value::I64(number)));
    let cells = a.apply(Op::Mul, &[extent, lengths]);
    let cells = a.apply(Op::Sub, &[cells, skipped]);
    Some(a.apply(Op::Max, &[cells, least]))
}

/// The least and the greatest position, as `f64`s, at which the rules give both cells a value.
pub fn limits<A: Arithmetic>(a: &mut A, rules: [Rule<A::Number>; 2], extent: A::Number) -> [A::Number; 2] {
    let [zero, one, two] = [0, 1, 2].map(|number| a.constant(Value::I64(number)));
    let (last, is_empty) = (a.apply(Op::Sub, &[extent, one]), a.apply(Op::Eq, &[extent, zero]));
    [(0, zero, Op::Sub, -1.0), (1, last, Op::Add, 1.0)].map(|(side, end, outwards, sign)| {
        let [far, any] = [FAR, f64::MAX].map(|distance| a.constant(Value::F64(sign * distance)));
        let (rule, other, inside) = (rules[side], rules[1 - side], a.apply(Op::Cast(Type::F64), &[end]));
        let limit = match (rule, rule.odd_about().zip(other.odd_about())) {
            (Rule::None, _) => return inside,
            (Rule::Constant(_), _) => return any,
            // Between two different numbers the reads rise with each round trip, and those must be counted.
            (_, Some((own, other))) => {
                let repeats = a.apply(Op::Eq, &[own, other]);
                a.apply(Op::Select, &[repeats, any, far])
            }
            _ if rule.bounces() && matches!(other, Rule::None) => {
                let is_single = a.apply(Op::Lt, &[extent, two]);
                let images = if rule.is_mirror() { a.apply(Op::Select, &[is_single, extent, last]) } else { extent };
                let farthest = a.apply(outwards, &[end, images]);
                a.apply(Op::Cast(Type::F64), &[farthest])
            }
            _ => any,
        };
        a.apply(Op::Select, &[is_empty, inside, limit])
    })
}
