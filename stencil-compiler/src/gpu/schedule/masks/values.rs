//! States the values of a stage for every cell of a group. Outside its mask they mean nothing, but are safe to compute.

use super::group::{Group, Place};
use super::linear::Linear;
use crate::gpu::schedule::stagger::is_near;
use crate::gpu::schedule::tiling::MAX_TILED_REACH;
use std::collections::{BTreeMap, BTreeSet};
use stencil_ir::{
    Assurance, Element, Gather, Graph, GridId, Node, Nodes, Op, Read, Rule, Stage, Subscript, Type, Version,
};

pub(super) struct Restater<'a, 'g> {
    pub graph: &'a mut Graph,
    /// As it is before the stage.
    pub group: &'a mut Group<'g>,
    pub place: &'a Place,
    /// The grids that the stage assigns to through windows.
    pub windowed: &'a BTreeSet<GridId>,
}

/// The `i64`s at which a read or a gather takes its cell.
pub(super) fn subscripts(nodes: &mut Nodes, of: Element) -> Vec<Element> {
    match &nodes[of.node] {
        Node::Read(read) => read.subscripts_at(of.shift).into_iter().map(|it| nodes.subscript(it)).collect(),
        _ => nodes.operands(of),
    }
}

impl Restater<'_, '_> {
    /// `None` if `stage` needs what the group makes of other cells, or is too dear to be computed for all.
    pub fn values(&mut self, stage: &Stage) -> Option<Vec<Element>> {
        if self.graph.nodes.as_constant(self.place.mask.node).is_some() && !self.is_slab() {
            return Some(stage.values().collect());
        }
        let (mut built, is_slab) = (BTreeMap::<Element, Element>::new(), self.is_slab());
        for element in self.graph.nodes.elements(stage.values()) {
            let nodes = &mut self.graph.nodes;
            let new = match nodes[element.node].clone() {
                _ if nodes.is_uniform(element.node) => element,
                Node::Index(_) => self.index(element),
                Node::Read(read) if self.graph.scalars.contains(&read.version.grid) => element,
                Node::Read(Read { version, grid, .. }) => {
                    let at = Vec::from_iter(subscripts(nodes, element).into_iter().map(|it| self.index(it)));
                    self.cell(Gather { version, grid, assurance: Assurance::Checked }, at)?
                }
                Node::Gather(Gather { assurance: Assurance::Corner(_), .. }, _) => return None,
                Node::Apply(Op::Div | Op::Sqrt | Op::Call(_), _) if nodes.ty(element.node).is_float() && is_slab => {
                    return None;
                }
                node => {
                    let built = |it: Element| if nodes.is_uniform(it.node) { it } else { built[&it] };
                    let operands = Vec::from_iter(nodes.operands(element).into_iter().map(built));
                    match node {
                        Node::Gather(gather, _) => self.cell(gather, operands)?,
                        _ => self.graph.nodes.rebuild(element.node, &operands),
                    }
                }
            };
            built.insert(element, new);
        }
        Some(stage.values().map(|value| built[&value]).collect())
    }

    fn is_slab(&self) -> bool {
        !self.group.updates.is_empty()
    }

    /// An index of the stage, or a number of the host.
    fn index(&mut self, own: Element) -> Element {
        let nodes = &mut self.graph.nodes;
        match nodes[own.node] {
            Node::Index(axis) if self.place.shift[axis] != Linear::default() => {
                let shift = self.place.shift[axis].node(nodes);
                nodes.apply(Op::Sub, &[own, shift.into()])
            }
            _ => own,
        }
    }

    /// The cell of a grid at these `subscripts`.
    fn cell(
        &mut self,
        gather @ Gather { version, grid: name, .. }: Gather,
        subscripts: Vec<Element>,
    ) -> Option<Element> {
        let (nodes, shape) = (&self.graph.nodes, self.group.shape());
        let along: Option<Vec<(usize, Linear)>> =
            subscripts.iter().map(|&it| Linear::of(nodes, it).along(nodes)).collect();
        let is_aligned = |along: &&Vec<(usize, Linear)>| along.iter().map(|it| it.0).eq(0..shape.len());
        let shift = along
            .as_ref()
            .filter(is_aligned)
            .map(|along| Vec::from_iter(along.iter().map(|it| Linear::default().minus(&it.1))));
        if let Some(update) = self.group.made(version) {
            return shift?.iter().all(|it| *it == Linear::default()).then_some(update.value);
        }
        if self.windowed.contains(&version.grid) || self.group.latest(version.grid).number > 0 {
            return self.in_window(gather, &along?, &shift?);
        }
        let Some(along) = along else { return Some(self.gather(gather, &subscripts)) };

        let info = &self.graph.grids[name.0];
        let is_inside =
            gather.assurance == Assurance::Checked && info.rules.iter().flatten().all(|rule| *rule == Rule::None);
        // The cells of a grid that only the slab needs should not be loaded elsewhere.
        let may_mask = is_inside && self.is_slab() && shift.is_some();
        let is_needed_anyway = info.written || self.group.read.contains(&version);
        let near = |((axis, distance), &length): (&(usize, Linear), &usize)| {
            let offset = distance
                .as_constant()
                .filter(|it| it.unsigned_abs() <= MAX_TILED_REACH as u64 && is_near(length, shape[*axis]))?;
            Some(Subscript::Along { axis: *axis, offset: offset as i32 })
        };
        let lengths = self.group.layouts[version.grid.0].shape();
        let near: Option<Vec<Subscript>> = along.iter().zip(lengths).map(near).collect();
        Some(match near.filter(|_| is_needed_anyway || !may_mask) {
            Some(subscripts) => {
                let may_leave = |&own: &usize| along[own].1 != Linear::default() || lengths[own] < shape[along[own].0];
                self.group.exposed.extend((0..along.len()).filter(may_leave).map(|axis| (name, axis)));
                self.graph.nodes.read(Read { version, grid: name, subscripts }, info.ty)
            }
            None if may_mask => self.masked(gather, &along),
            None if is_inside => {
                let subscripts = self.narrow_subscripts(&along);
                self.gather(gather, &subscripts)
            }
            None => self.gather(gather, &subscripts),
        })
    }

    /// A cell that a window of this stage or of an earlier one writes from the same cell of the group. Any other may be
    /// written meanwhile, by another thread.
    fn in_window(&mut self, gather: Gather, along: &[(usize, Linear)], shift: &[Linear]) -> Option<Element> {
        let (grid, mask) = (gather.version.grid, self.place.mask);
        let is_own = self.windowed.contains(&grid) && self.place.shift == shift;
        let mut earlier = self.group.windows.iter().filter(|(update, _)| update.version.grid == grid);
        let is_written = is_own || earlier.any(|(_, place)| place.mask == mask && place.shift == shift);
        (is_written && gather.version == self.group.latest(grid)).then_some(())?;
        let old = self.masked(Gather { version: Version::initial(grid), ..gather }, along);
        self.group.loads.insert(old.node);
        Some(self.group.through_windows(&mut self.graph.nodes, (grid, shift), mask, old))
    }

    fn gather(&mut self, gather: Gather, subscripts: &[Element]) -> Element {
        let gather = Gather { assurance: Assurance::Derived, ..gather };
        self.graph.nodes.gather(gather, subscripts, self.graph.grids[gather.grid.0].ty)
    }

    /// A cell that is inside its grid wherever the mask holds.
    fn masked(&mut self, gather: Gather, along: &[(usize, Linear)]) -> Element {
        let operands = [self.narrow_subscripts(along), vec![self.place.mask]].concat();
        let gather = Gather { assurance: Assurance::Masked, ..gather };
        self.graph.nodes.gather(gather, &operands, self.graph.grids[gather.grid.0].ty)
    }

    /// Those of a cell inside its grid, computed in `i32`.
    fn narrow_subscripts(&mut self, along: &[(usize, Linear)]) -> Vec<Element> {
        let nodes = &mut self.graph.nodes;
        let subscript = |(axis, distance): &(usize, Linear)| {
            let terms =
                [nodes.index(*axis), distance.node(nodes).into()].map(|it| nodes.apply(Op::Cast(Type::I32), &[it]));
            let sum = nodes.apply(Op::Add, &terms);
            nodes.apply(Op::Cast(Type::I64), &[sum])
        };
        along.iter().map(subscript).collect()
    }
}
