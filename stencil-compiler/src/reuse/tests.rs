use super::{freeze, operation_count};
use crate::fixtures::{Cell, distinct, filter, mirrored, star, update};
use crate::graph::{Element, Graph, Node, Offset};
use crate::number::{Op, Type, Value};
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// The value at one cell, with small whole numbers for all that is read, so that nothing rounds.
fn exact_value(graph: &Graph) -> Value {
    let nodes = &graph.nodes;
    let root = graph.stages[0].updates[0].value;
    fn value(nodes: &crate::graph::Nodes, element: Element, known: &mut HashMap<Element, Value>) -> Value {
        if let Some(&value) = known.get(&element) {
            return value;
        }
        let result = match &nodes[element.node] {
            Node::Const(value) => *value,
            Node::Apply(op, _) => {
                op.evaluate(&nodes.operands(element).into_iter().map(|e| value(nodes, e, known)).collect::<Vec<_>>())
            }
            leaf => {
                let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((leaf, element.shift));
                nodes.ty(element.node).of((hash % 199) as i64 - 99)
            }
        };
        known.insert(element, result);
        result
    }
    value(nodes, root, &mut HashMap::new())
}

fn count_of(graph: &Graph, wanted: Op) -> usize {
    let nodes = graph.nodes.footprint(graph.stages[0].values());
    nodes.into_keys().filter(|&node| matches!(graph.nodes[node], Node::Apply(op, _) if op == wanted)).count()
}

#[test]
fn symmetric_filters_share_pairs_and_planes() {
    type Weights = fn(Offset) -> Option<usize>;
    let cases: [(usize, i32, Weights, usize); 7] = [
        (2, 1, star, 5),
        (2, 1, distinct, 9),
        (2, 1, mirrored, 6),
        (2, 2, mirrored, 14),
        (3, 1, mirrored, 12),
        (2, 1, |_| Some(0), 5),
        (3, 1, |_| Some(0), 7),
    ];
    for (rank, radius, weights, operations) in cases {
        let written = filter(Type::F64, rank, radius, weights);
        let frozen = freeze(&written);
        assert_eq!(operation_count(&frozen), operations, "rank {rank}, radius {radius}");
        assert_eq!(exact_value(&frozen), exact_value(&written));
    }
}

#[test]
fn random_expressions_keep_their_exact_value() {
    fn expression(cell: &mut Cell, random: &mut fastrand::Rng, depth: u32) -> Element {
        if depth == 0 {
            return match random.u32(0..6) {
                0 => cell.constant(random.i64(-2..3)),
                1 => cell.host(random.usize(0..2)),
                _ => cell.at(&[random.i32(-1..2), random.i32(-1..2)]),
            };
        }
        let op = match depth {
            1 | 2 => [Op::Mul, Op::Mul, Op::Add, Op::Sub, Op::Neg][random.usize(0..5)],
            _ => [Op::Add, Op::Add, Op::Add, Op::Sub, Op::Sub, Op::Min, Op::Neg, Op::Group][random.usize(0..8)],
        };
        let arity = if matches!(op, Op::Neg | Op::Group) { 1 } else { 2 };
        let operands: Vec<Element> = (0..arity).map(|_| expression(cell, random, depth - 1)).collect();
        cell.apply(op, &operands)
    }
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..2000 {
        let ty = [Type::F64, Type::I32][round % 2];
        let written = update(ty, 2, 1, |cell| expression(cell, &mut random, 2 + round as u32 % 5));
        assert_eq!(exact_value(&freeze(&written)).as_f64(), exact_value(&written).as_f64(), "round {round}");
    }
}

#[test]
fn opposite_planes_are_one_sum() {
    let written = update(Type::F64, 2, 1, |cell| {
        let mut sum = cell.constant(0);
        for (op, i) in [(Op::Sub, -1), (Op::Add, 1)] {
            for (weight, j) in [(1, -1), (2, 0), (1, 1)] {
                let factors = [cell.constant(weight), cell.at(&[i, j])];
                let term = cell.apply(Op::Mul, &factors);
                sum = cell.apply(op, &[sum, term]);
            }
        }
        sum
    });
    assert_eq!(operation_count(&freeze(&written)), 3);
    assert_eq!(exact_value(&freeze(&written)), exact_value(&written));
}

#[test]
fn some_products_are_never_fused() {
    let fused = |finish: fn(&mut Cell, Element, Element) -> Element| {
        let written = update(Type::F64, 1, 1, |cell| {
            let [a, b] = [-1, 1].map(|i| cell.at(&[i]));
            let squares = [cell.apply(Op::Mul, &[a, a]), cell.apply(Op::Mul, &[b, b])];
            finish(cell, squares[0], squares[1])
        });
        count_of(&freeze(&written), Op::Fma)
    };
    assert_eq!(fused(|cell, a, b| cell.apply(Op::Add, &[a, b])), 1);
    assert_eq!(fused(|cell, a, b| cell.apply(Op::Sub, &[a, b])), 0, "a difference of two products");
    let in_parentheses = |cell: &mut Cell, a, b| {
        let groups = [a, b].map(|square| cell.apply(Op::Group, &[square]));
        cell.apply(Op::Add, &groups)
    };
    assert_eq!(fused(in_parentheses), 0);
    let rounded = |cell: &mut Cell, a, b| {
        let sum = cell.apply(Op::Add, &[a, b]);
        let root = cell.apply(Op::Sqrt, &[sum]);
        cell.apply(Op::Floor, &[root])
    };
    assert_eq!(fused(rounded), 0);
}
