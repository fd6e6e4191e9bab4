//! Which zeros are dropped, and that no finite result can tell.

use super::{count_of, instructions};
use crate::fixtures::{Cell, update};
use crate::transform::reuse::{freeze, zeros};
use fastrand::Rng;
use stencil_ir::{Element, Graph, Node, Op, Type, Value};

/// The value of a graph whose reads are at the shifts 0 to 2.
fn value(graph: &Graph, element: Element, cells: [f64; 3]) -> Value {
    match graph.nodes[element.node] {
        Node::Const(constant) => constant,
        Node::Apply(op, _) => {
            let operands = graph.nodes.operands(element).into_iter().map(|operand| value(graph, operand, cells));
            op.evaluate(&operands.collect::<Vec<_>>())
        }
        _ => Value::F64(cells[element.shift[0] as usize]),
    }
}

fn expression(cell: &mut Cell, random: &mut Rng, depth: u32) -> Element {
    use Op::*;
    if depth == 0 || random.u32(..8) == 0 {
        let (zero, read) = (cell.constant(0), cell.at(&[random.i32(0..3)]));
        return [read, read, read, cell.apply(Mul, &[zero, read]), zero, cell.constant(1)][random.usize(..6)];
    }
    let [a, b] = [(); 2].map(|()| expression(cell, random, depth - 1));
    match [Add, Add, Add, Add, Sub, Sub, Mul, Mul, Div, Min, Neg, Abs, Sqrt, Group, Select][random.usize(..15)] {
        op @ (Neg | Abs | Sqrt | Group) => cell.apply(op, &[a]),
        Select => {
            let other = expression(cell, random, 1);
            let condition = cell.apply(Lt, &[other, a]);
            cell.apply(Select, &[condition, a, b])
        }
        Mul if random.bool() => cell.apply(Mul, &[a, a]),
        op => cell.apply(op, &[a, b]),
    }
}

#[test]
fn dropping_zeros_changes_no_bit_of_a_finite_result() {
    let (mut random, mut changed) = (Rng::with_seed(3), 0);
    let numbers = [0.0, -0.0, 1.0, -1.0, f64::INFINITY, f64::NAN];
    for round in 0..3000 {
        let written = update(Type::F64, 1, 2, |cell| expression(cell, &mut random, 2 + round % 3));
        let dropped = zeros::dropped(&written);
        let [before, after] = [&written, &dropped].map(|graph| graph.stages[0].updates()[0].value);
        changed += usize::from(before != after);
        for number in (0..numbers.len().pow(3)).filter(|_| before != after) {
            let cells = [0, 1, 2].map(|digit| numbers[number / numbers.len().pow(digit) % numbers.len()]);
            let (wanted, found) = (value(&written, before, cells).as_f64(), value(&dropped, after, cells).as_f64());
            let are_alike = wanted.to_bits() == found.to_bits() || !(wanted.is_finite() || found.is_finite());
            assert!(are_alike, "round {round}: {cells:?} give {found}, not {wanted}");
        }
    }
    assert!(changed > 200, "only {changed} graphs lost a zero");
}

#[test]
fn a_product_by_zero_goes_where_its_nan_would_come_anyway() {
    // `(1 + (0 + 0 a + b)) * last`, where `last` is `a` or `b`.
    let frozen = |last: i32| {
        freeze(&update(Type::F64, 1, 2, |cell| {
            let [zero, one, a, b, last] =
                [cell.constant(0), cell.constant(1), cell.at(&[0]), cell.at(&[1]), cell.at(&[last])];
            let (nothing, b) = (cell.apply(Op::Mul, &[zero, a]), cell.apply(Op::Sqrt, &[b]));
            let sum = cell.fold(Op::Add, vec![zero, nothing, b]);
            let factor = cell.apply(Op::Add, &[sum, one]);
            cell.apply(Op::Mul, &[factor, last])
        }))
    };
    assert_eq!((instructions(&frozen(0)), count_of(&frozen(0), Op::Fma)), (3, 0));
    assert_eq!((instructions(&frozen(1)), count_of(&frozen(1), Op::Fma)), (4, 1));
}
