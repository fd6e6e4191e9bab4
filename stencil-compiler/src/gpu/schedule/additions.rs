//! Sorts the additions of a scatter by the cell that they go to.
//!
//! A thread of the kernel takes one cell, and makes its additions in the order of the points. No two threads then write
//! one cell, so one launch serves however the points crowd, and the sums round as those of a plain loop do.

use std::ops::Range;
use stencil_ir::{Graph, Op, Rule, Side, Stage, Subnormals, Uniforms, Value};

/// All that decides which cells the points of a scatter add to, besides their positions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    /// The serial number of the set of points.
    pub set: i64,
    points: Range<i64>,
    axes: Vec<Axis>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Axis {
    subnormals: Subnormals,
    shift: Value,
    extent: i64,
    /// With zeros for their numbers.
    rules: [Rule<Value>; 2],
}

impl Placement {
    /// That of `stage` at the step of `uniforms`, if it is a scatter.
    pub fn of(graph: &Graph, stage: &Stage, uniforms: &Uniforms<'_>) -> Option<Placement> {
        let scatter = stage.scatter()?;
        let rules = &graph.grids[scatter.version.grid.0].rules;
        let axes = scatter.site.shift.iter().zip(&scatter.extents).zip(rules).map(|((&shift, &extent), rules)| Axis {
            subnormals: uniforms.subnormals(),
            shift: uniforms.get(shift),
            extent: uniforms.get(extent).as_i64(),
            rules: rules.map(|rule| rule.map(|_| Value::F64(0.0))),
        });
        let (set, points) = (uniforms.get(scatter.site.set).as_i64(), uniforms.region(stage).range(0));
        Some(Placement { set, points, axes: axes.collect() })
    }

    /// Whether that of `stage` may differ from step to step.
    pub fn moves(graph: &Graph, stage: &Stage) -> bool {
        stage.uniforms().any(|node| graph.nodes.uses_counter(node))
    }

    /// The most numbers in its [`lists`](Self::lists), if the set has `count` points.
    pub fn most_numbers(&self, count: usize) -> usize {
        let points = self.points.end.saturating_sub(self.points.start).clamp(0, count as i64) as usize;
        1 + 2 * (points << self.axes.len())
    }

    /// The additions to each cell, for points with these `coordinates`, one point's after another's.
    ///
    /// First comes the position at which each cell's list starts, and the one at which the last ends; then the lists.
    /// The number of an addition counts the corners of the points from the region's first. Two points at 0.5 and at 1.0
    /// give `[3, 4, 6,  0,  1, 2]`.
    pub fn lists(&self, coordinates: &[f64]) -> Vec<i64> {
        let rank = self.axes.len();
        let mut additions: Vec<(i64, i64)> = Vec::new();
        let mut sides = Vec::with_capacity(rank);
        for (place, point) in (0..).zip(self.points.clone()) {
            let position = &coordinates[point as usize * rank..][..rank];
            sides.clear();
            sides.extend(self.axes.iter().zip(position).map(|(axis, &coordinate)| axis.cells(coordinate)));
            additions.extend((0..1_usize << rank).filter_map(|corner| {
                let cell = self.axes.iter().zip(&sides).enumerate().try_fold(0, |outer, (own, (axis, cells))| {
                    Some(outer * axis.extent + cells[corner >> (rank - 1 - own) & 1]?)
                });
                Some((cell?, (place << rank) + corner as i64))
            }));
        }
        additions.sort_by_key(|&(cell, _)| cell);

        let lengths = || additions.chunk_by(|a, b| a.0 == b.0).map(|list| list.len() as i64);
        let first = lengths().count() as i64 + 1;
        let ends = lengths().scan(first, |end, length| {
            *end += length;
            Some(*end)
        });
        [first].into_iter().chain(ends).chain(additions.iter().map(|&(_, number)| number)).collect()
    }
}

impl Axis {
    /// The cells below and above a coordinate, where they are added to.
    fn cells(&self, coordinate: f64) -> [Option<i64>; 2] {
        let mut arithmetic = self.subnormals;
        let position = arithmetic.evaluate(Op::Add, &[Value::F64(coordinate), self.shift]).as_f64();
        // Most points meet no rule, and need none of its many steps.
        if (0.0..(self.extent - 1) as f64).contains(&position) {
            let below = position as i64;
            return [Some(below), (below as f64 != position).then_some(below + 1)];
        }
        let sides = stencil_ir::sides(&mut arithmetic, self.rules, Value::F64(position), Value::I64(self.extent));
        sides.map(|Side { cell, counts, .. }| {
            let is_kept = cell.finish(&mut arithmetic, Value::F64(1.0)).as_f64() != 0.0;
            (counts.is_true() && is_kept).then(|| cell.index.as_i64())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cell_lists_its_additions_in_the_order_of_the_points() {
        let lists = |rule, coordinates: &[f64]| {
            let axes = vec![Axis { shift: Value::F64(0.0), extent: 4, rules: [rule; 2], subnormals: Subnormals::Keep }];
            Placement { set: 0, points: 0..coordinates.len() as i64, axes }.lists(coordinates)
        };
        assert_eq!(lists(Rule::None, &[0.5, 1.0]), [3, 4, 6, 0, 1, 2]);
        assert_eq!(lists(Rule::Periodic, &[3.5, 0.0, -4.0]), [3, 6, 7, 1, 2, 4, 0]);
        assert_eq!(lists(Rule::Constant(Value::F64(0.0)), &[3.5, 9.0]), [2, 3, 0]);
    }
}
