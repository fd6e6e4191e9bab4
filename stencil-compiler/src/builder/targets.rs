//! Restates an assignment in the axes of the grid that it writes.
//!
//! Whatever subscripts stand on the left, an engine then sees a box of cells and a value for each.
//! So `forall i in 0..n { v[i + 1] = u[i]; }` becomes `forall i in 1..n + 1 { v[i] = u[i - 1]; }`.

use super::Builder;
use stencil_ir::{
    Assurance, Element, Gather, GridId, Node, NodeId, Nodes, Offset, Op, Read, Requirement, SAME_AXES, Span, Subscript,
    Target, Value,
};

use std::collections::HashMap;

/// Scaled bounds up to this size cannot overflow.
const MAX_SCALED_BOUND: i64 = 1 << 44;

impl Builder {
    /// The cell that an assignment to `grid[target]` replaces.
    pub fn cell(&mut self, grid: GridId, target: &[Target]) -> Element {
        if let Some(subscripts) = self.unscaled(target) {
            return self.read(grid, &subscripts);
        }
        let subscripts: Vec<Element> = target.iter().map(|&subscript| self.index_written(subscript)).collect();
        self.gather(grid, &subscripts)
    }

    /// A subscript on the left, as an `i64`.
    pub(super) fn index_written(&mut self, subscript: Target) -> Element {
        match subscript {
            Target::Along { axis, scale, offset } => {
                let index = self.nodes().index(axis);
                self.scaled(index, scale, offset)
            }
            Target::At(position) => position.into(),
        }
    }

    /// The subscripts, if each is a host value or an index plus a small constant.
    fn unscaled(&self, target: &[Target]) -> Option<Vec<Subscript>> {
        let subscript = |target: &Target| match *target {
            Target::Along { axis, scale: 1, offset } => {
                let offset = self.graph().nodes.as_constant(offset)?.as_i64();
                (offset.unsigned_abs() <= 1 << 20).then_some(Subscript::Along { axis, offset: offset as i32 })
            }
            Target::Along { .. } => None,
            Target::At(position) => Some(Subscript::At(position)),
        };
        target.iter().map(subscript).collect()
    }

    fn scaled(&mut self, index: Element, scale: i32, offset: NodeId) -> Element {
        let product = self.nodes().with_constant(Op::Mul, index, scale.into());
        self.nodes().apply(Op::Add, &[product, offset.into()])
    }

    /// The box of cells that an assignment covers, and what each becomes.
    pub(super) fn in_cells_written(
        &mut self,
        region: &[Span],
        grid: GridId,
        target: &[Target],
        value: Element,
    ) -> (Vec<Span>, Element) {
        if let Some(target) = self.unscaled(target) {
            let cells = target.iter().map(|&subscript| self.cells_written(region, subscript)).collect();
            return (cells, self.in_axes_of(&target, value));
        }

        // The box also holds the cells between those written, which keep their values.
        let mut cells = Vec::new();
        let mut indices = vec![value; region.len()];
        let mut is_written = self.nodes().constant(Value::Bool(true));
        for (written, &subscript) in target.iter().enumerate() {
            cells.push(match subscript {
                Target::At(position) => self.span_at(position),
                Target::Along { axis, scale, offset } => {
                    let cell = self.nodes().index(written);
                    let distance = self.nodes().apply(Op::Sub, &[cell, offset.into()]);
                    indices[axis] = self.nodes().with_constant(Op::DivEuclid, distance, scale.into());
                    let rest = self.nodes().with_constant(Op::RemEuclid, distance, scale.into());
                    let is_hit = self.nodes().with_constant(Op::Eq, rest, 0);
                    is_written = self.nodes().apply(Op::And, &[is_written, is_hit]);
                    self.scaled_span(region[axis], scale, offset)
                }
            });
        }
        let own: Vec<Subscript> = Subscript::aligned(target.len()).collect();
        let replaced = (self.cell(grid, target), self.read(grid, &own));
        let value = self.at_indices(value, &indices, replaced);
        (cells, self.nodes().apply(Op::Select, &[is_written, value, replaced.1]))
    }

    fn scaled_span(&mut self, span: Span, scale: i32, offset: NodeId) -> Span {
        for number in [span.start, span.end, offset] {
            let limited = self.nodes().with_constant(Op::Min, number.into(), MAX_SCALED_BOUND);
            let limited = self.nodes().with_constant(Op::Max, limited, -MAX_SCALED_BOUND);
            let condition = self.nodes().apply(Op::Eq, &[limited, number.into()]).node;
            let message = "a bound or an offset of a scaled assignment is too large".to_owned();
            self.require(Requirement::Holds { condition, message });
        }
        let last = self.nodes().with_constant(Op::Sub, span.end.into(), 1);
        let mut ends = [span.start.into(), last].map(|index| self.scaled(index, scale, offset));
        if scale < 0 {
            ends.reverse();
        }
        Span { start: ends[0].node, end: self.nodes().with_constant(Op::Add, ends[1], 1).node }
    }

    /// `value` with the loop's indices replaced by `indices`, and one element by another.
    fn at_indices(&mut self, value: Element, indices: &[Element], replaced: (Element, Element)) -> Element {
        let mut built: HashMap<Element, Element> = HashMap::new();
        for element in self.nodes().elements([value]) {
            let moved = |this: &mut Builder, axis: usize, offset: i32| {
                this.nodes().with_constant(Op::Add, indices[axis], (element.shift[axis] + offset).into())
            };
            let new = match self.nodes()[element.node].clone() {
                _ if element == replaced.0 => replaced.1,
                _ if self.nodes().is_uniform(element.node) => element,
                Node::Index(axis) => moved(self, axis, 0),
                Node::Read(Read { version, grid, subscripts }) => {
                    let subscript = |subscript: &Subscript| match *subscript {
                        Subscript::Along { axis, offset } => moved(self, axis, offset),
                        Subscript::At(position) => position.into(),
                    };
                    let subscripts: Vec<Element> = subscripts.iter().map(subscript).collect();
                    let ty = self.nodes().ty(element.node);
                    self.nodes().gather(Gather { version, grid, assurance: Assurance::Checked }, &subscripts, ty)
                }
                _ => {
                    let operands: Vec<Element> =
                        self.nodes().operands(element).iter().map(|operand| built[operand]).collect();
                    self.nodes().rebuild(element.node, &operands)
                }
            };
            built.insert(element, new);
        }
        built[&value]
    }

    fn cells_written(&mut self, region: &[Span], subscript: Subscript) -> Span {
        match subscript {
            Subscript::Along { axis, offset } => {
                Span { start: self.moved(region[axis].start, offset), end: self.moved(region[axis].end, offset) }
            }
            Subscript::At(position) => self.span_at(position),
        }
    }

    /// The span of one index, a uniform `i64`. It saturates, so that a bad index does not give an empty span.
    pub fn span_at(&mut self, position: NodeId) -> Span {
        let start = self.nodes().with_constant(Op::Min, position.into(), i64::MAX - 1).node;
        Span { start, end: self.moved(position, 1) }
    }

    /// `bound + distance`, saturating: a bound that wrapped would turn a bad region into an empty one.
    fn moved(&mut self, bound: NodeId, distance: i32) -> NodeId {
        let distance = i64::from(distance);
        let (op, limit) = match distance {
            0 => return bound,
            1.. => (Op::Min, i64::MAX - distance),
            _ => (Op::Max, i64::MIN - distance),
        };
        let nodes = self.nodes();
        let [limit, distance] = [limit, distance].map(|n| nodes.constant(Value::I64(n)));
        let limited = nodes.apply(op, &[bound.into(), limit]);
        nodes.apply(Op::Add, &[limited, distance]).node
    }

    /// Restates a function of the loop's indices as one of the indices of the cell written.
    fn in_axes_of(&mut self, target: &[Subscript], value: Element) -> Element {
        let mut axes = SAME_AXES;
        let mut back = Offset::ZERO;
        for (written, subscript) in target.iter().enumerate() {
            if let Subscript::Along { axis, offset } = *subscript {
                axes[axis] = written;
                back[written] = -offset;
            }
        }
        let rename = |nodes: &mut Nodes, leaf: NodeId| match nodes[leaf].clone() {
            Node::Index(axis) => Some(nodes.index(axes[axis])),
            Node::Read(mut read) => {
                let same_rank = read.subscripts.len() == target.len();
                for (position, subscript) in read.subscripts.iter_mut().enumerate() {
                    match subscript {
                        Subscript::Along { axis, .. } => *axis = axes[*axis],
                        // `u[k, j] += ..` reads the very cell that it writes.
                        Subscript::At(_) if same_rank && target[position] == *subscript => {
                            *subscript = Subscript::Along { axis: position, offset: 0 };
                        }
                        Subscript::At(_) => {}
                    }
                }
                Some(nodes.read(read, nodes.ty(leaf)))
            }
            _ => None,
        };
        let renamed = self.nodes().substitute(&[value], axes, rename)[0];
        self.nodes().shifted(renamed, back)
    }
}
