//! What the layouts alone tell of a stage's indices.
//!
//! In `forall i in v.interior(1) { v = u[2 * i + 1]; }` on 5 and 9 cells, the subscript is from 3 to 7 in every call. A
//! kernel need not keep it inside `u`, and its compiler can then address neighbouring cells by constants.

use std::collections::HashMap;
use stencil_ir::{Cells, Element, Graph, Interval, Layout, Node, NodeId, Offset, Read, Stage, Subscript, Value};

/// A stage's region, where that has cells and is the same in every call with these layouts.
#[derive(Clone, Copy)]
pub(crate) struct Ranges<'a> {
    graph: &'a Graph,
    layouts: &'a [Layout],
    pub region: Cells,
}

impl<'a> Ranges<'a> {
    pub fn of(graph: &'a Graph, layouts: &'a [Layout], stage: &Stage) -> Option<Ranges<'a>> {
        let unknown = Ranges { graph, layouts, region: Cells::whole(&[0]) };
        let bound = |node: NodeId| match unknown.interval(node.into(), &mut HashMap::new()) {
            Interval::Only(index) => Some(index.as_i64()),
            _ => None,
        };
        let spans = stage.region.iter().map(|span| Some(bound(span.start)?..bound(span.end)?));
        let region: Cells = spans.collect::<Option<_>>()?;
        (!layouts.is_empty() && !region.is_empty()).then_some(Ranges { region, ..unknown })
    }

    fn interval(&self, element: Element, known: &mut HashMap<Element, Interval>) -> Interval {
        if let Some(&interval) = known.get(&element) {
            return interval;
        }
        let (nodes, ty) = (&self.graph.nodes, self.graph.nodes.ty(element.node));
        let interval = match nodes[element.node] {
            Node::Const(value) => Interval::Only(value),
            Node::Extent(grid, axis) if !self.layouts.is_empty() => {
                Interval::Only(Value::I64(self.layouts[grid.0].shape()[axis] as i64))
            }
            Node::Index(axis) => {
                let ends = [self.region.start[axis], self.region.end[axis] - 1];
                Interval::between(ty, ends.map(|end| i128::from(end) + i128::from(element.shift[axis])))
            }
            Node::Apply(op, _) if !ty.is_float() => {
                let operands = Vec::from_iter(nodes.operands(element).into_iter().map(|it| self.interval(it, known)));
                Interval::apply(nodes.subnormals(), op, ty, &operands)
            }
            _ => Interval::all(ty),
        };
        known.insert(element, interval);
        interval
    }

    /// Whether the integer `element` is at least zero at every point of the region.
    pub fn is_never_negative(&self, element: Element) -> bool {
        self.interval(element, &mut HashMap::new()).integers().is_some_and(|[low, _]| low >= 0)
    }

    /// Whether `element` is a gather that is inside its grid at every point of the region.
    pub fn is_inside(&self, element: Element) -> bool {
        let Node::Gather(gather, _) = self.graph.nodes[element.node] else { return false };
        let (shape, known) = (self.layouts[gather.version.grid.0].shape(), &mut HashMap::new());
        self.graph.nodes.operands(element).into_iter().zip(shape).all(|(subscript, &extent)| {
            self.interval(subscript, known).integers().is_some_and(|[low, high]| low >= 0 && high < extent as i128)
        })
    }

    /// Whether `read` at `shift` is inside its grid along that grid's `axis`, at every point of the region.
    pub fn stays_inside(&self, read: &Read, axis: usize, shift: Offset) -> bool {
        let Subscript::Along { axis: along, offset } = read.subscripts_at(shift)[axis] else { return false };
        let [start, end] =
            [self.region.start[along], self.region.end[along]].map(|it| it.saturating_add(offset.into()));
        start >= 0 && end <= self.layouts[read.version.grid.0].shape()[axis] as i64
    }

    /// Whether `element` needs a gather that is inside.
    pub fn serves(&self, element: Element) -> bool {
        self.graph.nodes.reads_grids(element.node)
            && self.graph.nodes.elements([element]).into_iter().any(|part| self.is_inside(part))
    }
}
