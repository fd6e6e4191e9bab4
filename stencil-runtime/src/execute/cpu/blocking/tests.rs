use super::choice::Workload;
use super::lags::{Lags, PassAccesses};
use super::trapezoids::Trapezoids;
use super::{Blocking, MOST_STEPS};
use crate::execute::cpu::axes::{ALONG, padded};
use crate::execute::cpu::caches::Caches;
use std::array::from_fn;
use std::collections::HashMap;
use stencil_ir::{Cells, Distance, Point, Rule};

/// The lags of steps that each read a box of `radius` around a cell, from the buffer that the step before wrote.
fn lags(shape: &[i64], radius: i64, is_periodic: bool, steps: usize) -> Lags {
    let cells = Cells::from_iter(shape.iter().map(|&length| 0..length)).padded();
    let rules = [if is_periodic { Rule::Periodic } else { Rule::Clamp }; 2];
    let along = |&length: &i64| Distance::shifted(0..length, [-radius, radius], length, rules);
    let distances = padded(Distance::default(), shape.iter().map(along));
    let step = |step: usize| PassAccesses {
        cells,
        reads: vec![(step % 2, distances)],
        writes: vec![1 - step % 2],
        totals: vec![],
    };
    Lags::of(&Vec::from_iter((0..steps).map(step)), 2)
}

fn workload(lags: &Lags) -> Workload<'_> {
    let unit = if lags.hull.length(1) > 1 { [1, 4, 4, 384] } else { [1, 1, 8, 512] };
    Workload { lags, passes: 1, left: lags.of_pass.len(), work: 10.0 * lags.hull.count() as f64, cell_bytes: 16, unit }
}

fn points(area: Cells) -> impl Iterator<Item = Point> {
    area.rows().flat_map(move |[a, b, c, _]| (area.start[ALONG]..area.end[ALONG]).map(move |d| [a, b, c, d]))
}

/// Threads run their trapezoids unsynchronised, so memory safety rests on this.
#[test]
fn each_cell_is_computed_once_and_after_its_neighbours_by_its_own_trapezoid_or_an_earlier_phase() {
    let blockings = [([2, 3], [0, 0]), ([5, 99], [2, 0]), ([99, 4], [3, 2]), ([1, 7], [1, 9]), ([99, 99], [9, 9])];
    for (radius, depth, is_periodic) in [(1, 4, false), (1, 3, true), (2, 3, true), (3, 4, true), (0, 2, false)] {
        let lags = lags(&[19, 23], radius, is_periodic, depth);
        for (tile, cuts) in blockings {
            let wanted = Blocking { depth, tile: padded(1, tile.into_iter()), cuts: padded(0, cuts.into_iter()) };
            let blocking = workload(&lags).legal(wanted);
            let trapezoids = Trapezoids::new(&lags, depth, &blocking);
            let mut done: HashMap<(usize, Point), [usize; 3]> = HashMap::new();
            for (phase, all) in trapezoids.phases().into_iter().enumerate() {
                for (number, trapezoid) in all.into_iter().enumerate() {
                    trapezoids.visit(trapezoid, &mut |pass, area| {
                        let when = [phase, number, done.len()];
                        points(*area).for_each(|point| assert_eq!(done.insert((pass, point), when), None));
                    });
                }
            }
            assert_eq!(done.len(), depth * lags.hull.count(), "{blocking:?}");
            for (&(pass, point), &[phase, trapezoid, time]) in done.iter().filter(|&(&(pass, _), _)| pass > 0) {
                for [_, _, i, j] in points(Cells::from_iter([-radius..radius + 1, -radius..radius + 1]).padded()) {
                    let land =
                        |index: i64, n: i64| if is_periodic { index.rem_euclid(n) } else { index.clamp(0, n - 1) };
                    let earlier = done[&(pass - 1, [0, 0, land(point[2] + i, 19), land(point[3] + j, 23)])];
                    assert!(
                        earlier[0] < phase || (earlier[..2] == [phase, trapezoid] && earlier[2] < time),
                        "{blocking:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn large_grids_are_fused_in_even_trapezoids_for_128_threads() {
    for (shape, radius) in [(&[8192; 2][..], 1), (&[8192; 2], 2), (&[384; 3], 1), (&[384; 3], 4)] {
        let lags = lags(shape, radius, false, 24);
        let blocking = workload(&lags).choose(128, Caches::USUAL).unwrap();
        assert!(blocking.depth >= 3, "{blocking:?}");
        let trapezoids = Trapezoids::new(&lags, blocking.depth, &blocking);
        // Whoever is free takes the next trapezoid, so no thread ends later than the mean plus the largest trapezoid.
        let mut time = 0;
        for phase in trapezoids.phases() {
            let cells = |&trapezoid| {
                let mut cells = 0;
                trapezoids.visit(trapezoid, &mut |_, area| cells += area.count());
                cells
            };
            let cells: Vec<usize> = phase.iter().map(cells).collect();
            assert!(cells.len() >= 4 * 128, "{blocking:?}");
            time += cells.iter().sum::<usize>() / 128 + cells.iter().max().unwrap();
        }
        let speed_up = blocking.depth * lags.hull.count() / time;
        assert!(speed_up >= 96, "{speed_up} under {blocking:?}");
    }
}

#[test]
fn tiles_follow_the_size_of_the_cache() {
    let lags = lags(&[384; 3], 1, false, MOST_STEPS);
    for near in [256 << 10, 2 << 20] {
        let Blocking { depth, tile, .. } = workload(&lags).choose(1, Caches { near, ..Caches::USUAL }).unwrap();
        let sides: [usize; 4] = from_fn(|axis| tile[axis].min(lags.hull.length(axis)));
        let bytes = 16 * sides.iter().product::<usize>();
        assert!(depth == MOST_STEPS && near / 2 < bytes && bytes <= near, "{depth} steps in {tile:?}");
    }
}

#[test]
fn far_reads_are_not_fused() {
    assert_eq!(workload(&lags(&[4096; 2], 900, false, 8)).choose(2, Caches::USUAL), None);
}
