//! A large stage with the slabs that it has taken in so far.

use super::linear::Linear;
use super::values::Restater;
use crate::gpu::schedule::tiling::MAX_TILED_EXTENT;
use std::collections::BTreeSet;
use stencil_ir::{
    Element, Graph, GridId, GridPart, Layout, MAX_RANK, Node, NodeId, Nodes, Op, Read, Rule, Span, Stage, StageKind,
    Subscript, Type, Update, Value, Version, Window,
};

#[derive(Clone)]
pub(super) struct Group<'a> {
    pub layouts: &'a [Layout],
    line: u32,
    /// A grid whose cells it covers.
    grid: GridId,
    /// What the large stage reads.
    pub read: BTreeSet<Version>,
    /// Those that have a value at every cell. Each replaces a version from before the group.
    pub updates: Vec<Update>,
    /// The others, each with its place.
    pub windows: Vec<(Update, Place)>,
    /// The gathers that read what those replace.
    pub loads: BTreeSet<NodeId>,
    /// The axes of names along which a cell outside a mask may read outside the grid.
    pub exposed: BTreeSet<(GridId, usize)>,
}

/// Where the points of a stage lie among the cells of a group.
#[derive(Clone)]
pub(super) struct Place {
    /// What is added to their indices.
    pub shift: Vec<Linear>,
    pub region: Vec<Span>,
    /// Whether a cell is in that region.
    pub mask: Element,
}

impl Place {
    /// Whether, in their own indices, two have no point in common in any call.
    fn misses(&self, other: &Place, nodes: &Nodes) -> bool {
        let precedes = |[a, b]: [&Place; 2], axis: usize| {
            let own = |place: &Place, bound: NodeId| Linear::of(nodes, bound.into()).minus(&place.shift[axis]);
            own(a, a.region[axis].end).minus(&own(b, b.region[axis].start)).as_constant().is_some_and(|gap| gap <= 0)
        };
        (0..self.shift.len()).any(|axis| precedes([self, other], axis) || precedes([other, self], axis))
    }
}

impl<'a> Group<'a> {
    /// That of a `large` stage alone.
    pub fn of(graph: &mut Graph, layouts: &'a [Layout], large: &Stage) -> Option<Group<'a>> {
        let (grid, read) = (large.updates()[0].version.grid, graph.nodes.versions(large.values()).collect());
        let (updates, windows, loads, exposed) = Default::default();
        let empty = Group { layouts, line: large.line, grid, read, updates, windows, loads, exposed };
        empty.with(graph, (large, None), &BTreeSet::new())
    }

    pub fn shape(&self) -> &'a [usize] {
        self.layouts[self.grid.0].shape()
    }

    fn is_like(&self, stage: &Stage) -> bool {
        stage.updates().first().is_some_and(|update| self.layouts[update.version.grid.0].shape() == self.shape())
    }

    /// The group with one more `stage`, unless that needs a pass of its own. The `barred` grids get no windows.
    pub fn with(
        &self,
        graph: &mut Graph,
        (stage, next): (&Stage, Option<&Stage>),
        barred: &BTreeSet<GridId>,
    ) -> Option<Self> {
        let (is_like, nodes) = (self.is_like(stage), &mut graph.nodes);
        let (shift, region) = match is_like {
            true => (vec![Linear::default(); stage.rank()], &stage.region),
            false => {
                next.filter(|next| self.is_like(next)).and_then(|it| Some((shift_to(nodes, stage, it)?, &it.region)))?
            }
        };
        let place = Place { shift, region: region.clone(), mask: self.mask(nodes, region) };
        let is_window = |&Update { version, previous, .. }: &Update| {
            !self.updates.is_empty()
                && self.made(previous).is_none()
                && !barred.contains(&version.grid)
                && previous == self.latest(version.grid)
        };
        let windowed = BTreeSet::from_iter(stage.updates().iter().filter(|it| is_window(it)).map(|it| it.version.grid));
        let mut others = self.windows.iter().filter(|(update, _)| windowed.contains(&update.version.grid));
        others.all(|(_, other)| other.shift == place.shift || other.misses(&place, nodes)).then_some(())?;

        let mut group = self.clone();
        let values = Restater { graph, group: &mut group, place: &place, windowed: &windowed }.values(stage)?;
        for (update, value) in stage.updates().iter().zip(values) {
            if is_window(update) {
                group.windows.push((Update { value, ..*update }, place.clone()));
                continue;
            }
            is_like.then_some(())?;
            let (earlier, nodes) = (self.made(update.previous), &mut graph.nodes);
            let subscripts = Subscript::aligned(stage.rank()).collect();
            let cell = Read { version: update.previous, grid: update.version.grid, subscripts };
            let old = earlier.map_or_else(|| nodes.read(cell, nodes.ty(value.node)), |earlier| earlier.value);
            let value = nodes.apply(Op::Select, &[place.mask, value, old]);
            group.updates.push(Update::new(update.version, earlier.unwrap_or(update).previous, value));
        }
        Some(group)
    }

    /// The update that gives `version` at every cell.
    pub fn made(&self, version: Version) -> Option<&Update> {
        self.updates.iter().find(|update| update.version == version)
    }

    /// What the windows have made of `grid`.
    pub fn latest(&self, grid: GridId) -> Version {
        let versions = self.windows.iter().map(|(update, _)| update.version);
        versions.rev().find(|version| version.grid == grid).unwrap_or(Version::initial(grid))
    }

    /// The cells of `grid` at this `shift` once all windows have been written, if they were `old` before.
    pub fn through_windows(
        &self,
        nodes: &mut Nodes,
        (grid, shift): (GridId, &[Linear]),
        mask: Element,
        old: Element,
    ) -> Element {
        let own = self.windows.iter().filter(|(update, place)| update.version.grid == grid && place.shift == shift);
        own.fold(old, |old, (update, place)| match place.mask == mask {
            true => update.value,
            false => nodes.apply(Op::Select, &[place.mask, update.value, old]),
        })
    }

    /// In `i32`, which takes a device half the instructions.
    fn mask(&self, nodes: &mut Nodes, region: &[Span]) -> Element {
        let mut mask = nodes.constant(Value::Bool(true));
        for (axis, &Span { start, end }) in region.iter().enumerate() {
            let index = nodes.index(axis);
            let index = nodes.apply(Op::Cast(Type::I32), &[index]);
            let is_first = nodes.as_constant(start).is_some_and(|it| it.as_i64() <= 0);
            let is_last = matches!(nodes[end], Node::Extent(grid, own) if self.layouts[grid.0].shape()[own] >= self.shape()[axis]);
            let [start, end] = [start, end].map(|bound| narrowed(nodes, bound));
            for (op, operands, _) in
                [(Op::Le, [start, index], is_first), (Op::Lt, [index, end], is_last)].into_iter().filter(|it| !it.2)
            {
                let test = nodes.apply(op, &operands);
                mask = if nodes.as_constant(mask.node).is_some() { test } else { nodes.apply(Op::And, &[mask, test]) };
            }
        }
        mask
    }

    /// Each with its latest version, and the gathers that may read it.
    pub fn windowed_grids(&self) -> impl Iterator<Item = (GridId, Version, BTreeSet<NodeId>)> {
        let grids = BTreeSet::from_iter(self.windows.iter().map(|(update, _)| update.version.grid));
        grids.into_iter().map(|grid| (grid, self.latest(grid), self.loads.clone()))
    }

    /// Its one stage, with the updates that are `needed`. Each window gets a grid of its own, and a layout.
    pub fn stage(self, (graph, layouts): (&mut Graph, &mut Vec<Layout>), needed: &BTreeSet<Version>) -> Stage {
        for &(name, axis) in &self.exposed {
            let stand_in = Rule::Constant(graph.nodes.constant(graph.grids[name.0].ty.of(0)).node);
            let sides = graph.grids[name.0].rules[axis].iter_mut();
            sides.filter(|rule| **rule == Rule::None).for_each(|rule| *rule = stand_in);
        }
        let mut updates =
            Vec::from_iter(self.updates.iter().copied().filter(|update| needed.contains(&update.version)));
        let (rank, zero) = (self.shape().len(), graph.nodes.constant(Value::I64(0)).node);
        for (Update { version, value, .. }, place) in &self.windows {
            let (grid, nodes) = (version.grid, &mut graph.nodes);
            // Windows that overlap store the same, so their order does not matter.
            let value = self.through_windows(nodes, (grid, &place.shift), place.mask, *value);
            let mut window = Window { shift: [zero; MAX_RANK], region: [Span { start: zero, end: zero }; MAX_RANK] };
            for (axis, Span { start, end }) in place.region.iter().copied().enumerate() {
                let [start, end] = [start, end].map(|bound| narrowed(nodes, bound).node);
                let shift = place.shift[axis].node(nodes);
                (window.shift[axis], window.region[axis]) =
                    (nodes.apply(Op::Cast(Type::I32), &[shift.into()]).node, Span { start, end });
            }
            let ty = graph.grids[grid.0].ty;
            let version = Version { grid: graph.add_intermediate_grid(ty, rank), ..*version };
            layouts.push(Layout::new(ty, self.shape()).expect("a grid of that shape is in memory"));
            updates.push(Update {
                part_of: Some((grid, GridPart::Window(window))),
                ..Update::intermediate(version, value)
            });
        }
        let region =
            (0..rank).map(|axis| Span { start: zero, end: graph.nodes.extent(self.grid, axis).node }).collect();
        Stage { line: self.line, region, kind: StageKind::assigning(updates, false) }
    }
}

/// A bound as an `i32`, which compares with the indices of tiles as it does.
fn narrowed(nodes: &mut Nodes, bound: NodeId) -> Element {
    let bound = nodes.with_constant(Op::Max, bound.into(), 0);
    let bound = nodes.with_constant(Op::Min, bound, MAX_TILED_EXTENT as i64);
    nodes.apply(Op::Cast(Type::I32), &[bound])
}

/// What takes each point of `stage` to the one of `next` that reads its result, if the two regions are alike.
fn shift_to(nodes: &mut Nodes, stage: &Stage, next: &Stage) -> Option<Vec<Linear>> {
    let is_made = |version: Version| stage.updates().iter().any(|update| update.version == version);
    let read = nodes.elements(next.values()).into_iter().find(|it| nodes[it.node].version().is_some_and(is_made))?;
    let subscripts = super::values::subscripts(nodes, read);
    (subscripts.len() == next.rank()).then_some(())?;
    let of_axis = |(axis, subscript): (usize, Element)| {
        let (own, distance) = Linear::of(nodes, subscript).along(nodes)?;
        let bounds =
            |stage: &Stage| [stage.region[axis].start, stage.region[axis].end].map(|it| Linear::of(nodes, it.into()));
        (own == axis && bounds(next).map(|bound| bound.plus(&distance)) == bounds(stage))
            .then(|| Linear::default().minus(&distance))
    };
    subscripts.into_iter().enumerate().map(of_axis).collect()
}
