//! The cells that a frame computes: forwards to those that the core gets wrong, and back to all that they need.

use super::roles::column_read;
use super::{Boxes, Frame, Role};
use crate::boundary::Rule;
use crate::call::{Call, Cells, Uniforms};
use crate::frozen::Frozen;
use crate::graph::{Node, NodeId, Offset, Reach, Requirement, Stage, Subscript, Version};
use std::collections::BTreeMap;
use std::ops::Range;

/// The boxes that each stage of a round's frame computes. A round with no frame has none.
#[derive(Clone, Debug, Default)]
pub struct Windows {
    /// By the position of the stage.
    pub(crate) boxes: BTreeMap<usize, Boxes>,
    /// Whether they may be others at another step.
    pub move_with_time: bool,
}

struct Survey<'a> {
    frame: &'a Frame,
    graph: &'a Frozen,
    call: &'a Call,
    uniforms: &'a Uniforms<'a>,
    whole: &'a Cells,
}

impl Frame {
    /// The windows of the round that starts at the step of `uniforms`.
    pub fn windows(&self, graph: &Frozen, call: &Call, uniforms: &Uniforms<'_>) -> Windows {
        let survey = Survey { frame: self, graph, call, uniforms, whole: &self.roles.whole };
        let mut needed = survey.wrong_in_the_core();
        needed.retain(|version, _| self.finished.contains_key(version));
        let mut boxes = BTreeMap::new();
        for (position, stage) in graph.stages.iter().enumerate().skip(self.core_stages).rev() {
            let wanted = stage.changes().filter_map(|(version, _)| needed.get(&version));
            let (window, region): (Boxes, _) = (wanted.flat_map(Boxes::iter).collect(), uniforms.region(stage));
            let computed = if self.confines(stage) { window.within(&region) } else { [region].into_iter().collect() };
            let replaced = stage.changes().map(|(_, previous)| previous).filter(|&previous| survey.is_patchy(previous));
            let kept = replaced.flat_map(|previous| window.iter().map(move |cells| (previous, cells)));
            for (version, cells) in survey.cells_read(stage, &computed).into_iter().chain(kept) {
                needed.entry(version).or_default().extend([cells]);
            }
            boxes.extend(self.confines(stage).then_some((position, window)));
        }
        Windows { boxes, move_with_time: graph.stages[self.core_stages..].iter().any(|stage| survey.moves(stage)) }
    }
}

impl Survey<'_> {
    fn is_like_the_core(&self, version: Version) -> bool {
        self.call.layouts[version.grid.0].cells() == *self.whole
    }

    /// Whether some cells of `version` may be missing, unless the frame is told to make them.
    fn is_patchy(&self, version: Version) -> bool {
        version.number > 0 && self.is_like_the_core(version)
    }

    /// For each version, the cells in which the core may have something else in its place.
    fn wrong_in_the_core(&self) -> BTreeMap<Version, Boxes> {
        let mut wrong: BTreeMap<Version, Boxes> = BTreeMap::new();
        for (stage, role) in self.graph.stages[self.frame.core_stages..].iter().zip(&self.frame.roles.stages) {
            let changes: Vec<_> = stage.changes().filter(|&(version, _)| self.is_like_the_core(version)).collect();
            if changes.is_empty() {
                continue;
            }
            let spoilt = self.spoilt(stage, role, &wrong);
            for (version, previous) in changes {
                let before = wrong.get(&previous).into_iter().flat_map(Boxes::iter);
                wrong.insert(version, spoilt.iter().chain(before).collect());
            }
        }
        wrong
    }

    /// The cells that `stage`, or its twin, assigns to and that the core may get wrong.
    fn spoilt(&self, stage: &Stage, role: &Role, wrong: &BTreeMap<Version, Boxes>) -> Boxes {
        if stage.scatter.is_some() {
            return self.around_points(stage).into_iter().collect();
        }
        let region = self.uniforms.region(stage).intersection(self.whole);
        match role {
            Role::Frame => [region].into_iter().collect(),
            Role::Large => self.misread(stage, wrong).within(&region),
            Role::Column(index, values) => {
                let column = self.whole.with(self.whole.len() - 1, *index..index + 1);
                match values.iter().all(|&(node, value)| self.uniforms.get(node).as_i64() == value) {
                    true => self
                        .misread(stage, wrong)
                        .within(&region)
                        .iter()
                        .chain(Boxes::around(&region, &column).iter())
                        .collect(),
                    false => [region, column].into_iter().collect(),
                }
            }
        }
    }

    /// The cells at which the twin of `stage` reads what is `wrong`, or needs a rule that the core does not follow.
    fn misread(&self, stage: &Stage, wrong: &BTreeMap<Version, Boxes>) -> Boxes {
        let (x, mut right, mut misread) = (self.whole.len() - 1, self.whole.clone(), Boxes::default());
        for (node, mut reach) in self.graph.nodes.footprint(stage.values()) {
            let read = match &self.graph.nodes[node] {
                Node::Read(read) => Some(read).filter(|read| self.graph.grids[read.grid.0].written),
                Node::Index(_) => None,
                _ => continue,
            };
            let rules = |axis: usize| read.map_or([Rule::None; 2], |read| self.graph.grids[read.grid.0].rules[axis]);
            let inside = self.whole.iter().enumerate().map(|(axis, all)| {
                let has_images = axis == x && self.frame.roles.has_columns;
                let is_lost = |rule: Rule<_>| self.frame.partly_periodic[axis] || (rule.turns_back() && !has_images);
                let end = |side: usize, end: Offset| if is_lost(rules(axis)[side]) { i64::from(end[axis]) } else { 0 };
                all.start - end(0, reach.low)..all.end - end(1, reach.high)
            });
            right = right.intersection(&inside.collect());
            let Some((read, boxes)) = read.and_then(|read| Some((read, wrong.get(&read.version)?))) else { continue };
            if self.frame.roles.has_columns && rules(x).iter().any(|rule| rule.turns_back()) {
                // An image is no further from a cell than what it stands for.
                reach.high[x] = reach.high[x].max(-reach.low[x]);
                reach.low[x] = -reach.high[x];
            }
            let column = column_read(read, x).map(|(position, _)| self.uniforms.get(position).as_i64());
            for cells in boxes.iter().filter(|cells| column.is_none_or(|index| cells[x].contains(&index))) {
                let cells = if column.is_some() { cells.with(x, self.whole[x].clone()) } else { cells };
                misread.extend(readers(&cells, reach).folded(self.whole, |axis| rules(axis)[0] == Rule::Periodic));
            }
        }
        misread.extend(Boxes::around(&right, self.whole).iter());
        misread
    }

    /// The cells of patchy versions that `stage` reads for the `computed` ones.
    fn cells_read(&self, stage: &Stage, computed: &Boxes) -> Vec<(Version, Cells)> {
        let (nodes, mut all) = (&self.graph.nodes, Vec::new());
        for (read, reach) in nodes.reads(stage.values()).filter(|(read, _)| self.is_patchy(read.version)) {
            let is_periodic = |axis: usize| self.graph.grids[read.grid.0].rules[axis][0] == Rule::Periodic;
            let boxes = computed.iter().map(|cells| self.uniforms.cells_read(&cells, read, reach));
            all.extend(
                boxes.flat_map(|cells| cells.folded(self.whole, is_periodic)).map(|cells| (read.version, cells)),
            );
        }
        let gathers = nodes.gathers(stage.values()).filter(|(gather, _)| self.is_patchy(gather.version));
        let mut gathered: Vec<_> = gathers.map(|(gather, _)| (gather.version, gather.is_vouched)).collect();
        gathered.dedup();
        for (version, is_at_points) in gathered {
            let boxes = if is_at_points { self.around_points(stage) } else { vec![self.whole.clone()] };
            all.extend(boxes.into_iter().map(|cells| (version, cells)));
        }
        all
    }

    /// Boxes that hold the cells around the scattered points of `stage`.
    fn around_points(&self, stage: &Stage) -> Vec<Cells> {
        let (graph, whole) = (self.graph, || vec![self.whole.clone()]);
        let names: Vec<&str> =
            graph.nodes.reads(stage.values()).map(|(read, _)| &*graph.grids[read.grid.0].name).collect();
        // For each set of points, and each choice of periodic axes that it meets.
        let mut sets: BTreeMap<(&str, Vec<bool>), Vec<Range<i64>>> = BTreeMap::new();
        for requirement in &graph.requirements {
            let Requirement::PointsInside { name, grid, axis, bounds, .. } = requirement else { continue };
            if !names.contains(&name.as_str()) || !self.is_like_the_core(Version::initial(*grid)) {
                continue;
            }
            if bounds.iter().any(|&bound| graph.nodes.uses_counter(bound)) {
                return whole();
            }
            let periodic = graph.grids[grid.0].rules.iter().map(|rules| rules[0] == Rule::Periodic).collect();
            let (cells, nothing) = (self.uniforms.cells_around(*bounds), Range { start: i64::MAX, end: i64::MIN });
            let known = &mut sets.entry((name, periodic)).or_insert_with(|| vec![nothing; self.whole.len()])[*axis];
            *known = known.start.min(cells.start)..known.end.max(cells.end);
        }
        if sets.is_empty() {
            return whole();
        }
        let boxes = sets.into_iter().map(|((_, periodic), ranges)| (Cells::from_iter(ranges), periodic));
        boxes.flat_map(|(cells, periodic)| cells.folded(self.whole, |axis| periodic[axis])).collect()
    }

    /// Whether the cells like the core's that `stage` writes or reads depend on the counter.
    fn moves(&self, stage: &Stage) -> bool {
        let nodes = &self.graph.nodes;
        let any_moves = |bounds: &[NodeId]| bounds.iter().any(|&bound| nodes.uses_counter(bound));
        let span_moves = |axis: usize| any_moves(&[stage.region[axis].start, stage.region[axis].end]);
        let reads = nodes.reads(stage.values()).filter(|(read, _)| self.is_patchy(read.version));
        let writes = stage.updates.iter().any(|update| self.is_like_the_core(update.version));
        (writes && (0..stage.rank()).any(span_moves))
            || reads.flat_map(|(read, _)| &read.subscripts).any(|subscript| match *subscript {
                Subscript::Along { axis, .. } => span_moves(axis),
                Subscript::At(position) => any_moves(&[position]),
            })
    }
}

/// The cells that read one of `cells` within `reach`.
fn readers(cells: &Cells, reach: Reach) -> Cells {
    let ranges = cells.iter().enumerate();
    ranges.map(|(axis, own)| own.start - i64::from(reach.high[axis])..own.end - i64::from(reach.low[axis])).collect()
}
