mod counts;
mod exact;
mod moves;
mod zeros;

use super::{Cost, freeze, search, search_within};
use crate::fixtures::{Cell, box_offsets, filter, mirrored, update};
use fastrand::Rng;
use stencil_ir::{Element, Frozen, Graph, Node, Offset, Op, OverlapGraph, Type, Value};

/// What the search makes of `written`, proved equal to it.
#[track_caller]
fn proved(written: &Graph, cost: Cost) -> Frozen {
    let outcome = search(written, cost);
    assert!(!outcome.is_exhausted);
    assert!(exact::values(&outcome.frozen) == exact::values(written), "{cost:?} changed the value");
    outcome.frozen
}

/// The operations of `graph`, with a fused multiply-add as one.
fn instructions(graph: &Graph) -> usize {
    let overlaps = OverlapGraph::of(graph);
    overlaps.functions().filter_map(|node| overlaps.operation(node)).count()
}

fn count_of(graph: &Graph, wanted: Op) -> usize {
    OverlapGraph::of(graph)
        .functions()
        .filter(|&node| matches!(graph.nodes[node], Node::Apply(op, _) if op == wanted))
        .count()
}

#[test]
fn the_proof_notices_a_moved_term_and_a_rounded_weight() {
    let sum = |weight: f64, j: i32| {
        exact::values(&update(Type::F64, 2, 1, |cell| {
            let factors = [cell.number(Value::F64(weight)), cell.at(&[0, j])];
            let terms = [cell.apply(Op::Mul, &factors), cell.at(&[1, 0])];
            cell.apply(Op::Add, &terms)
        }))
    };
    assert!(sum(0.1, 1) == sum(0.1, 1) && sum(0.1, 1) != sum(0.1, -1) && sum(0.1, 1) != sum(0.1_f64.next_up(), 1));
}

#[test]
fn random_expressions_keep_their_exact_value() {
    fn expression(cell: &mut Cell, random: &mut Rng, depth: u32, ty: Type) -> Element {
        if depth == 0 {
            return cell.at(&[random.i32(-1..2), random.i32(-1..2)]);
        }
        let op = match depth {
            1 | 2 => [Op::Mul, Op::Mul, Op::Add, Op::Sub, Op::Neg][random.usize(0..5)],
            _ => [Op::Add, Op::Add, Op::Add, Op::Sub, Op::Sub, Op::Min, Op::Neg, Op::Group][random.usize(0..8)],
        };
        let op = if op == Op::Neg && !ty.is_signed() { Op::Group } else { op };
        let mut operands = vec![expression(cell, random, depth - 1, ty)];
        if !matches!(op, Op::Neg | Op::Group) {
            operands.push(match random.u32(0..5) {
                0 if depth < 3 => cell.constant(random.i64(-2..3)),
                1 if depth < 3 => cell.host(random.usize(0..2)),
                _ => expression(cell, random, depth - 1, ty),
            });
        }
        cell.apply(op, &operands)
    }
    let mut random = Rng::with_seed(1);
    for round in 0..1500 {
        let ty = [Type::F64, Type::I32, Type::U8][round % 3];
        let mut written = update(ty, 2, 1, |cell| expression(cell, &mut random, 2 + round as u32 % 5, ty));
        written.is_reuse_off = round % 7 == 0;
        proved(&written, [Cost::Time, Cost::Count][round % 2]);
    }
}

#[test]
fn random_tables_with_planted_symmetries_keep_their_value_and_get_cheaper() {
    let mut random = Rng::with_seed(2);
    for round in 0..120 {
        let ty = [Type::F64, Type::F32, Type::I32, Type::U16][random.usize(..4)];
        let rank = random.usize(1..=3);
        let radius = random.i32(2..=[12, 4, 2][rank - 1]);
        let (seed, is_constant, is_odd) = (random.u64(..), random.bool(), random.bool() && ty.is_signed());
        // The weight is a product of one entry for each of these.
        let entries = |Offset(at): Offset| match round % 6 {
            0 => vec![at.map(i32::abs)],
            1 => vec![[at.iter().map(|d| d * d).sum(), 0, 0, 0]],
            2 => vec![at.max(at.map(|d| -d))],
            3 => vec![[at.iter().sum::<i32>().rem_euclid(3), 0, 0, 0]],
            4 => vec![[0; 4]],
            _ if rank == 1 => vec![[at[0].div_euclid(4), 0, 0, 0]],
            _ => (0..rank).map(|axis| [at[axis], axis as i32, 0, 0]).collect(),
        };
        let written = update(ty, rank, radius.into(), |cell| {
            let mut sum = cell.constant(0);
            for offset in box_offsets(rank, radius) {
                let mut factors = Vec::new();
                for entry in entries(offset) {
                    let position = entry.iter().fold(0, |position, &d| position * 256 + (d + 16) as u64);
                    let digits = Rng::with_seed(seed ^ position).i64(2..32);
                    factors.push(match is_constant {
                        true if ty.is_float() => cell.number(Value::F64(digits as f64 / 64.0).cast(ty)),
                        true => cell.constant(digits),
                        false => cell.host(position as usize),
                    });
                }
                factors.push(cell.at(&offset.0));
                let term = cell.fold(Op::Mul, factors);
                sum = cell.apply(if is_odd && offset[0] < 0 { Op::Sub } else { Op::Add }, &[sum, term]);
            }
            sum
        });
        let [fewest, fastest] = [Cost::Count, Cost::Time].map(|cost| proved(&written, cost));
        let (before, after) =
            (OverlapGraph::of(&written).unshared_operations(), OverlapGraph::of(&fewest).operations());
        assert!(
            after < before && after <= OverlapGraph::of(&fastest).operations(),
            "round {round}: {before} to {after}"
        );
        // The engines that compute every element do little more than was written: a pass has a product for each row.
        assert!(OverlapGraph::of(&fastest).unshared_operations() <= before * 9 / 8, "round {round}");
    }
}

#[test]
fn a_search_that_runs_out_of_steps_says_so_and_is_still_right() {
    let written = filter(Type::F32, 2, 4, |_| Some(0));
    let counts = [0, 500, 1500].map(|steps| {
        let outcome = search_within(&written, Cost::Count, steps);
        assert!(outcome.is_exhausted && exact::values(&outcome.frozen) == exact::values(&written));
        OverlapGraph::of(&outcome.frozen).operations()
    });
    assert!(counts.is_sorted_by(|a, b| a >= b) && counts[2] < counts[0], "{counts:?}");
}

#[test]
fn every_search_of_a_graph_gives_the_same_bytes() {
    // Each hash table has its own seed, also within a process.
    for written in [filter(Type::F32, 2, 4, mirrored), filter(Type::I32, 3, 2, |_| Some(0))] {
        let [first, second] = [(); 2].map(|()| postcard::to_stdvec(&freeze(&written)).unwrap());
        assert!(first == second);
    }
}

#[test]
fn with_reuse_off_each_term_is_one_multiply_add() {
    let written = Graph { is_reuse_off: true, ..filter(Type::F64, 2, 2, mirrored) };
    let frozen = proved(&written, Cost::Time);
    assert_eq!((count_of(&frozen, Op::Fma), instructions(&frozen), stencil_ir::operations(&frozen)), (24, 25, 49));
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
