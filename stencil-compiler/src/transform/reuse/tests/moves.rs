//! What the default cost makes of each kind of overlap.

use super::{count_of, instructions, proved};
use crate::fixtures::{Cell, box_offsets, distinct, filter, mirrored, star, update};
use crate::transform::reuse::Cost;
use stencil_ir::{Element, Graph, Offset, Op, OverlapGraph, Type, Value};

#[track_caller]
fn fastest(written: &Graph) -> usize {
    instructions(&proved(written, Cost::Time))
}

/// A sum over a box, of the product of what `factors` gives for each offset and the cell there.
fn table(ty: Type, rank: usize, radius: i32, factors: impl Fn(&mut Cell, Offset) -> Vec<Element>) -> Graph {
    update(ty, rank, radius.into(), |cell| {
        let term = |offset: Offset| {
            let factors = [factors(cell, offset), vec![cell.at(&offset.0)]].concat();
            cell.fold(Op::Mul, factors)
        };
        let terms = box_offsets(rank, radius).into_iter().map(term).collect();
        cell.fold(Op::Add, terms)
    })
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
        assert_eq!(fastest(&filter(Type::F64, rank, radius, weights)), operations, "rank {rank}, radius {radius}");
    }
}

#[test]
fn opposite_planes_are_one_sum() {
    let sobel = table(Type::I32, 2, 1, |cell, at| vec![cell.constant((at[0] * (2 - at[1].abs())).into())]);
    assert_eq!(fastest(&sobel), 4);
}

#[test]
fn a_rank_one_table_is_split_into_passes() {
    for (rank, radius) in [(2, 3), (3, 1), (3, 2)] {
        let side = 2 * radius as usize + 1;
        let of_host =
            |cell: &mut Cell, at: Offset| (0..rank).map(|axis| cell.host(axis * 9 + (at[axis] + 4) as usize)).collect();
        assert_eq!(fastest(&table(Type::F32, rank, radius, of_host)), rank * side);
        let primes = |at: Offset| {
            (0..rank).map(|axis| [3.0, 5.0, 7.0, -11.0, 13.0, 17.0, 19.0][(at[axis] + 3) as usize]).product::<f64>()
        };
        let constant = |cell: &mut Cell, at: Offset| vec![cell.number(Value::F64(primes(at) / 4096.0))];
        assert_eq!(fastest(&table(Type::F64, rank, radius, constant)), rank * side);
    }
}

#[test]
fn a_table_that_is_of_rank_one_only_before_rounding_is_not_split() {
    let entry = |d: i32| 1.0 / f64::from(2 * d + 9);
    assert!(
        fastest(&table(Type::F64, 2, 2, |cell, at| vec![cell.number(Value::F64(entry(at[0]) * entry(at[1])))])) > 20
    );
}

#[test]
fn long_windows_are_doubled() {
    for (op, ty) in [(Op::Add, Type::U16), (Op::Max, Type::F32), (Op::Add, Type::F64)] {
        let window = update(ty, 1, 32, |cell| {
            let cells = (0..32).map(|i| cell.at(&[i])).collect();
            cell.fold(op, cells)
        });
        assert_eq!(fastest(&window), 5, "{op:?}");
    }
}

#[test]
fn a_running_minimum_is_one_window_even_where_it_decides() {
    let is_lowest = update(Type::F32, 2, 9, |cell| {
        let centre = cell.at(&[0, 0]);
        let lowest = box_offsets(2, 9).into_iter().fold(centre, |lowest, offset| {
            let operands = [cell.apply(Op::Group, &[lowest]), cell.at(&offset.0)];
            cell.apply(Op::Min, &operands)
        });
        let operands = [cell.apply(Op::Le, &[centre, lowest]), centre, cell.constant(0)];
        cell.apply(Op::Select, &operands)
    });
    assert_eq!(count_of(&proved(&is_lowest, Cost::Time), Op::Min), 12);
}

#[test]
fn a_product_that_recurs_at_a_shift_is_made_once() {
    let with_next = |cell: &mut Cell, at: Offset| cell.at(&[at[0], at[1] + 7]);
    let correlation = table(Type::F32, 2, 1, |cell, at| vec![with_next(cell, at)]);
    assert_eq!(fastest(&correlation), 5);
    let weighted = update(Type::F32, 2, 8, |cell| {
        let term = |at: Offset| {
            let factors = vec![with_next(cell, at), cell.at(&at.0), cell.host(distinct(at).unwrap())];
            cell.fold(Op::Mul, factors)
        };
        let terms = box_offsets(2, 1).into_iter().map(term).collect();
        cell.fold(Op::Add, terms)
    });
    assert_eq!(fastest(&weighted), 10);
}

#[test]
fn a_limited_flux_and_a_nested_derivative_overlap() {
    let written = update(Type::F64, 2, 2, |cell| {
        let difference = |cell: &mut Cell, value: Element, axis: usize| {
            let operands = [cell.shifted(value, axis, 1), value];
            let difference = cell.apply(Op::Sub, &operands);
            cell.apply(Op::Group, &[difference])
        };
        let u = cell.at(&[0, 0]);
        let slope = difference(cell, u, 1);
        let slopes = [cell.shifted(slope, 1, -1), slope];
        let ratio = cell.apply(Op::Div, &slopes);
        let flux = cell.apply(Op::Sqrt, &[ratio]);
        difference(cell, flux, 0)
    });
    let frozen = proved(&written, Cost::Time);
    let graph = OverlapGraph::of(&frozen);
    assert_eq!((graph.unshared_operations(), graph.operations()), (9, 4));
    let elements: Vec<usize> = graph.functions().map(|node| graph.elements_of(node).len()).collect();
    assert_eq!(elements, [6, 4, 2, 2, 1]);
    assert_eq!(graph.elements().flat_map(|element| graph.dependences(element)).count(), 16);
}

#[test]
fn an_operation_is_not_saved_at_the_price_of_a_long_queue() {
    let cross = filter(Type::F64, 3, 4, |at| star(at).map(|_| at.0.iter().sum::<i32>().unsigned_abs() as usize));
    let [fewest, fastest] = [Cost::Count, Cost::Time].map(|cost| proved(&cross, cost));
    assert!(OverlapGraph::of(&fewest).operations() < OverlapGraph::of(&fastest).operations());
    let pipeline =
        crate::gpu::schedule::Pipeline::new((&fastest, &[]), 0..1, &fastest.results, fastest.results[0].grid, Some(0))
            .timed_for_exchange(crate::gpu::schedule::Timing::Prompt);
    assert_eq!(pipeline.holds(|step| &step.operands).iter().sum::<i32>(), 8);
}
