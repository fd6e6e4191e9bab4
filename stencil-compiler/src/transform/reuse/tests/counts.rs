//! The counts of Chi and Cong, "Exploiting Computation Reuse for Stencil Accelerators" (DAC 2020), or lower ones.

use super::proved;
use crate::fixtures::{box_offsets, filter, star, update};
use crate::transform::reuse::Cost;
use stencil_ir::{Graph, Offset, Op, OverlapGraph, Type};

/// One position for the offsets whose sorted distances are equal.
fn symmetric(offset: Offset) -> Option<usize> {
    let mut distances = offset.0.map(i32::unsigned_abs);
    distances.sort_unstable();
    Some(distances.iter().fold(0, |position, &d| position * 16 + d as usize))
}

fn disc(offset: Offset) -> Option<usize> {
    Some(offset.0.iter().map(|d| d * d).sum::<i32>() as usize).filter(|&square| square <= 64)
}

/// The cells of a square window that `counts`, combined by `op`.
fn window(op: Op, side: i32, counts: impl Fn(Offset) -> bool) -> Graph {
    let offsets = box_offsets(2, side / 2).into_iter().filter(|at| at[0].max(at[1]) < side - side / 2 && counts(*at));
    update(Type::F32, 2, side.into(), |cell| {
        let cells = offsets.map(|offset| cell.at(&offset.0)).collect();
        cell.fold(op, cells)
    })
}

fn biharmonic() -> Graph {
    update(Type::F64, 2, 2, |cell| {
        let term = |offset: Offset| {
            let weight = match offset[0].pow(2) + offset[1].pow(2) {
                4 => return Some(cell.at(&offset.0)),
                square => *[20, -8, 2].get(square as usize)?,
            };
            let factors = [cell.constant(weight), cell.at(&offset.0)];
            Some(cell.apply(Op::Mul, &factors))
        };
        let terms = box_offsets(2, 2).into_iter().filter_map(term).collect();
        cell.fold(Op::Add, terms)
    })
}

#[test]
fn the_search_reaches_the_published_counts() {
    let one_weight = |offset| star(offset).map(|_| 0);
    let on_axes = |at: Offset| symmetric(at).filter(|_| at.0.iter().filter(|&&d| d != 0).count() <= 1);
    let cases = [
        ("s2d5pt", filter(Type::F32, 2, 1, one_weight), 9, 4),
        ("s2d33pt", filter(Type::F32, 2, 8, on_axes), 65, 33),
        ("f2d9pt", filter(Type::F32, 2, 1, symmetric), 17, 9),
        ("f2d81pt", filter(Type::F32, 2, 4, symmetric), 161, 57),
        ("s3d7pt", filter(Type::F32, 3, 1, one_weight), 13, 6),
        ("s3d25pt", filter(Type::F32, 3, 4, on_axes), 49, 25),
        ("f3d27pt", filter(Type::F32, 3, 1, symmetric), 53, 16),
        ("f3d125pt", filter(Type::F32, 3, 2, symmetric), 249, 48),
        ("contrast", filter(Type::F32, 2, 8, disc), 393, 131),
        ("smoother", filter(Type::F32, 2, 12, symmetric), 1249, 361),
        ("erosion", window(Op::Min, 19, |_| true), 360, 12),
        ("xcorr", window(Op::Add, 19, |offset| offset != Offset::ZERO), 359, 13),
        ("biharmonic", biharmonic(), 21, 12),
        ("box 3", window(Op::Add, 3, |_| true), 8, 4),
        ("box 5", window(Op::Add, 5, |_| true), 24, 6),
        ("box 11", window(Op::Add, 11, |_| true), 120, 10),
        ("box 16", window(Op::Add, 16, |_| true), 255, 8),
    ];
    for (name, written, as_written, most) in cases {
        assert_eq!(OverlapGraph::of(&written).unshared_operations(), as_written, "{name}");
        let [fewest, fastest] =
            [Cost::Count, Cost::Time].map(|cost| OverlapGraph::of(&proved(&written, cost)).operations());
        println!("{name}: {as_written} as written, {fewest} at the least, {fastest} by default");
        assert!(fewest <= most && fastest < as_written, "{name}: {fewest} and {fastest}");
    }
}
