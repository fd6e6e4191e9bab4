//! The cells that a boundary region computes: those that the interior gets wrong, and all that those need.

use super::roles::column_read;
use super::{BoundaryRegion, Role};
use crate::gpu::schedule::tiling::intermediates;
use std::collections::BTreeMap;
use stencil_ir::{Access, Boxes, Call, Cells, Footprint, Frozen, Indices, Node, Rule, Stage, Uniforms, Version};

/// The boxes that each stage of a time tile's boundary region computes. A time tile with no boundary region has none.
#[derive(Clone, Debug, Default)]
pub struct Slabs {
    /// By the position of the stage.
    pub(crate) boxes: BTreeMap<usize, Boxes>,
    /// Whether they may be others at another step.
    pub move_with_time: bool,
}

impl Slabs {
    /// Whether no stage has any.
    pub fn is_empty(&self) -> bool {
        self.boxes.is_empty()
    }
}

struct Survey<'a> {
    boundary_region: &'a BoundaryRegion,
    graph: &'a Frozen,
    call: &'a Call,
    uniforms: &'a Uniforms<'a>,
    whole: &'a Cells,
}

impl BoundaryRegion {
    /// The slabs of the time tile that starts at the step of `uniforms`.
    pub fn slabs(&self, graph: &Frozen, call: &Call, uniforms: &Uniforms<'_>) -> Slabs {
        let survey = Survey { boundary_region: self, graph, call, uniforms, whole: &self.roles.stagger.hull };
        let mut needed = survey.wrong_in_the_interior();
        needed.retain(|version, _| self.finished.contains_key(version));
        let terms = Vec::from_iter(intermediates(&graph.stages).filter(|version| self.finished.contains_key(version)));
        let mut boxes = BTreeMap::new();
        for (position, stage) in graph.stages.iter().enumerate().skip(self.interior_stages).rev() {
            let (mut slab, region) = (Boxes::default(), uniforms.region(stage));
            stage.changes().filter_map(|(version, _)| needed.get(&version)).for_each(|wanted| slab.unite(wanted));
            let computed = if self.confines(stage) { slab.within(&region) } else { [region].into_iter().collect() };
            for (_, previous) in stage.changes().filter(|&(_, previous)| survey.is_patchy(previous)) {
                needed.entry(previous).or_default().unite(&slab);
            }
            // Stored terms are whole by then.
            for access in survey.accesses(stage).into_iter().filter(|access| !terms.contains(&access.version)) {
                let read = computed.iter().flat_map(|cells| access.cells(uniforms, &cells));
                needed.entry(access.version).or_default().extend(read);
            }
            boxes.extend(self.confines(stage).then_some((position, slab)));
        }
        Slabs { boxes, move_with_time: graph.stages[self.interior_stages..].iter().any(|stage| survey.moves(stage)) }
    }
}

impl Survey<'_> {
    fn is_like_the_interior(&self, version: Version) -> bool {
        self.boundary_region.roles.like.contains_key(&version.grid)
    }

    /// Whether some cells of `version` may be missing, unless the boundary region is told to make them.
    fn is_patchy(&self, version: Version) -> bool {
        version.number > 0 && self.is_like_the_interior(version)
    }

    /// For each version, the cells in which the interior may have something else in its place.
    fn wrong_in_the_interior(&self) -> BTreeMap<Version, Boxes> {
        let mut wrong: BTreeMap<Version, Boxes> = BTreeMap::new();
        let written = &self.graph.stages[self.boundary_region.interior_stages..];
        for (stage, role) in written.iter().zip(&self.boundary_region.roles.stages) {
            let changes: Vec<_> = stage.changes().filter(|&(version, _)| self.is_like_the_interior(version)).collect();
            if changes.is_empty() {
                continue;
            }
            let spoilt = self.spoilt(stage, role, &wrong);
            for (version, previous) in changes {
                let mut cells = wrong.get(&previous).cloned().unwrap_or_default();
                cells.unite(&spoilt);
                wrong.insert(version, cells);
            }
        }
        wrong
    }

    /// The cells that `stage`, or its twin, assigns to and that the interior may get wrong.
    fn spoilt(&self, stage: &Stage, role: &Role, wrong: &BTreeMap<Version, Boxes>) -> Boxes {
        if let Some(scatter) = stage.scatter() {
            let access = Access::at_point((scatter.version, scatter.version.grid), &scatter.site, &scatter.coordinates);
            return access.cells(self.uniforms, self.whole);
        }
        let region = self.uniforms.region(stage).intersection(self.whole);
        match role {
            Role::BoundaryRegion => [region].into_iter().collect(),
            Role::Large => self.misread(stage, wrong).within(&region),
            Role::Column(index, values) => {
                let column = self.whole.with(self.whole.rank() - 1, *index..index + 1);
                if values.iter().any(|&(node, value)| self.uniforms.get(node).as_i64() != value) {
                    return [region, column].into_iter().collect();
                }
                let misread = self.misread(stage, wrong).within(&region);
                misread.iter().chain(Boxes::around(&region, &column).iter()).collect()
            }
        }
    }

    /// The cells at which the twin of `stage` reads what is `wrong`, or needs a rule that the interior does not follow.
    fn misread(&self, stage: &Stage, wrong: &BTreeMap<Version, Boxes>) -> Boxes {
        let (x, mut right, mut misread) = (self.whole.rank() - 1, *self.whole, Boxes::default());
        for (node, mut reach) in self.graph.nodes.footprint(stage.values()) {
            let read = match &self.graph.nodes[node] {
                Node::Read(read) => Some(read).filter(|read| self.graph.grids[read.grid.0].written),
                Node::Index(_) => None,
                _ => continue,
            };
            let rules = |axis: usize| read.map_or([Rule::None; 2], |read| self.graph.grids[read.grid.0].rules[axis]);
            let own = read.map_or(*self.whole, |read| self.call.layouts[read.grid.0].cells());
            let overhang = |axis: usize| self.boundary_region.roles.stagger.overhang(&own.lengths(), axis);
            let inside = self.whole.ranges().enumerate().map(|(axis, all)| {
                let has_images = axis == x && self.boundary_region.roles.has_columns;
                let is_lost =
                    |rule: Rule<_>| self.boundary_region.partly_periodic[axis] || (rule.turns_back() && !has_images);
                let lost = |side: usize, cells: i32| if is_lost(rules(axis)[side]) { i64::from(cells) } else { 0 };
                all.start - lost(0, reach.low[axis])..all.end - lost(1, reach.high[axis] + overhang(axis))
            });
            right = right.intersection(&inside.collect());
            let Some((read, boxes)) = read.and_then(|read| Some((read, wrong.get(&read.version)?))) else { continue };
            if self.boundary_region.roles.has_columns && rules(x).iter().any(|rule| rule.turns_back()) {
                // An image is no further from a cell of the grid than what it stands for.
                reach.high[x] = reach.high[x].max(-reach.low[x]) + 2 * overhang(x);
                reach.low[x] = -reach.high[x];
            }
            let column = column_read(read, x).map(|(position, _)| self.uniforms.get(position).as_i64());
            for cells in boxes.iter().filter(|cells| column.is_none_or(|index| cells.range(x).contains(&index))) {
                let cells = if column.is_some() { cells.with(x, self.whole.range(x)) } else { cells };
                let readers = cells.with_halo([reach.high, reach.low].map(|end| (-end).0.map(i64::from)));
                misread.extend(stencil_ir::served(self.uniforms, read.grid, &readers));
                misread.extend(readers.intersection(self.whole).without(&own));
            }
        }
        misread.extend(Boxes::around(&right, self.whole).iter());
        misread
    }

    /// The accesses of `stage` to patchy versions.
    fn accesses(&self, stage: &Stage) -> Vec<Access> {
        Footprint::of(self.graph, stage).accesses.into_iter().filter(|access| self.is_patchy(access.version)).collect()
    }

    /// Whether the cells like the interior's that `stage` writes or reads depend on the counter.
    fn moves(&self, stage: &Stage) -> bool {
        let (nodes, accesses) = (&self.graph.nodes, self.accesses(stage));
        let writes = stage.updates().iter().any(|update| self.is_like_the_interior(update.version));
        let span_moves =
            |axis: usize| nodes.uses_counter(stage.region[axis].start) || nodes.uses_counter(stage.region[axis].end);
        let moves = |indices: &Indices| match *indices {
            Indices::Shifted(axis, _) => span_moves(axis),
            Indices::Around { .. } => false,
            Indices::Fixed(_) => indices.moves(nodes),
            _ => indices.moves(nodes) || stage.region_moves(nodes),
        };
        (writes && stage.region_moves(nodes)) || accesses.iter().flat_map(|access| &access.indices).any(moves)
    }
}
