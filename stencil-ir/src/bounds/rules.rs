//! Where the boundary rules can lead a range of reads along one axis. [`crate::boundary`] says where they lead one.

use crate::boundary::Rule;
use crate::cells::Boxes;
use crate::number::Value;
use std::ops::Range;

/// Holds the cells of an axis that serve the reads of `range`. Where there is no such cell, engines load the nearest.
pub fn under_rules<N: Copy>(range: Range<i64>, extent: i64, rules: [Rule<N>; 2]) -> Boxes {
    let overhangs = [range.start.saturating_neg(), range.end.saturating_sub(extent)].into_iter().enumerate();
    let images = overhangs.filter(|&(_, cells)| cells > 0 && !range.is_empty()).map(|(side, overhang)| {
        let (side, count) = match rules[side] {
            Rule::Periodic => (1 - side, overhang),
            // A mirror reaches one cell further than it is read.
            rule if rule.bounces() => (side, overhang.saturating_add(1)),
            _ => (side, 1),
        };
        if side == 0 { 0..count.min(extent) } else { (extent - count).max(0)..extent }
    });
    images.chain(std::iter::once(range.start.max(0)..range.end.min(extent))).collect()
}

/// Where the rules may lead a read at `offset`, if the cell at the offset `inside` is in the grid.
pub fn redirected<N: Copy>(rules: [Rule<N>; 2], inside: i64, offset: i64, extent: i64) -> Vec<Range<i64>> {
    let distance = offset - inside;
    let ranges = match rules {
        [Rule::Periodic, _] => [0, extent].map(|turn| [distance.rem_euclid(extent) - turn; 2]).to_vec(),
        // An image is no farther from a cell of the grid than what it is the image of.
        _ if rules.into_iter().any(Rule::bounces) => vec![[-distance.abs(), distance.abs()]],
        _ if rules.into_iter().any(Rule::redirects) => vec![[distance.min(0), distance.max(0)]],
        _ => Vec::new(),
    };
    ranges.into_iter().map(|[low, high]| inside + low..inside + high + 1).collect()
}

/// Where the cells that are read along an axis lie, as seen from the points that read them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Distance {
    low: i64,
    high: i64,
    /// The length of the axis, if reads wrap around it.
    period: Option<i64>,
}

impl Distance {
    /// From any of `points` to any of `cells`.
    pub fn between(points: Range<i64>, cells: Range<i64>) -> Distance {
        let (low, high) = (cells.start.saturating_sub(points.end - 1), (cells.end - 1).saturating_sub(points.start));
        Distance { low, high, period: None }
    }

    /// From each of `points` to its neighbours between two `shifts`, along an axis of `extent` cells.
    pub fn shifted(points: Range<i64>, [low, high]: [i64; 2], extent: i64, rules: [Rule<Value>; 2]) -> Distance {
        if points.start.saturating_add(low) >= 0 && points.end.saturating_add(high) <= extent {
            return Distance { low, high, period: None };
        }
        // No rule takes two indices farther apart, so a read lands no farther from a point in the grid than it aimed.
        let overhang = points.start.saturating_neg().max(points.end.saturating_sub(extent)).max(0);
        let radius = low.abs().max(high.abs()).saturating_add(overhang.saturating_mul(2));
        Distance { low: -radius, high: radius, period: (rules[0] == Rule::Periodic).then_some(extent) }
    }

    /// The greatest distance on a ring of `length` cells, and whether that is across its seam.
    pub fn on_ring(self, length: i64) -> (i64, bool) {
        let radius = |turn: i64| {
            self.low.saturating_add(turn).saturating_abs().max(self.high.saturating_add(turn).saturating_abs())
        };
        match self.period {
            Some(period) => (radius(0).saturating_add((length - period).saturating_abs().saturating_mul(2)), true),
            None => (radius(0), false).min((radius(length).min(radius(-length)), true)),
        }
    }
}
