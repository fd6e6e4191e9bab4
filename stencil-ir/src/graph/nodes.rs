//! Grid functions, interned up to translation.
//!
//! `a[i] * b[i + 1]` and `a[i + 3] * b[i + 4]` are one node, referred to at two shifts. So equal
//! subtrees at a shift are shared from the moment that they are built.

use super::{GridId, MAX_RANK, Offset, Reach, Version};
use crate::number::{Arithmetic, Op, Subnormals, Type, Value};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::ops::Index;

/// A node's place in [`Nodes`]. Operands come before their users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NodeId(pub usize);

/// A node at a displacement from the current cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Element {
    /// The grid function.
    pub node: NodeId,
    /// Where it is taken; zero along the axes on which it does not vary.
    pub shift: Offset,
}

impl From<NodeId> for Element {
    fn from(node: NodeId) -> Element {
        Element { node, shift: Offset::ZERO }
    }
}

/// One subscript of a read or a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Subscript {
    /// A loop index plus a constant.
    Along {
        /// The loop's axis.
        axis: usize,
        /// The constant.
        offset: i32,
    },
    /// A uniform `i64`.
    At(NodeId),
}

impl Subscript {
    /// The indices of a loop of `rank` axes, in order.
    pub fn aligned(rank: usize) -> impl Iterator<Item = Subscript> {
        (0..rank).map(|axis| Subscript::Along { axis, offset: 0 })
    }

    /// The uniform `i64`, if it is one.
    pub fn position(&self) -> Option<NodeId> {
        if let Subscript::At(position) = *self { Some(position) } else { None }
    }

    /// The same, to be changed.
    pub(crate) fn position_mut(&mut self) -> Option<&mut NodeId> {
        if let Subscript::At(position) = self { Some(position) } else { None }
    }
}

/// A cell of one version of a grid.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Read {
    /// The cells that are read.
    pub version: Version,
    /// The name that they are read by, whose boundary rules apply.
    pub grid: GridId,
    /// One for each of the grid's axes.
    pub subscripts: Vec<Subscript>,
}

impl Read {
    /// The subscripts of the cell that it gives at `shift`.
    pub fn subscripts_at(&self, shift: Offset) -> Vec<Subscript> {
        let moved = |subscript: &Subscript| match *subscript {
            Subscript::Along { axis, offset } => Subscript::Along { axis, offset: offset + shift[axis] },
            fixed => fixed,
        };
        self.subscripts.iter().map(moved).collect()
    }

    /// Whether the subscripts are the indices of a loop of `rank` axes, in order.
    pub fn is_aligned(&self, rank: usize) -> bool {
        self.subscripts.iter().copied().eq(Subscript::aligned(rank))
    }

    /// Whether, at all the shifts within `reach`, it gives the cell that a loop of `rank` axes is at.
    pub fn is_own_cell(&self, rank: usize, reach: Reach) -> bool {
        self.is_aligned(rank) && reach == Reach::default()
    }
}

/// A cell of one version of a grid, whose subscripts are computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Gather {
    /// The cells that are read.
    pub version: Version,
    /// The name that they are read by, whose boundary rules apply. With no rule, engines clamp.
    pub grid: GridId,
    /// What keeps the subscripts inside the grid.
    pub assurance: Assurance,
}

/// Why a [`Gather`] is inside its grid, or has a value outside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Assurance {
    /// The host checks a subscript that [`Nodes::is_affine`]. Any other has a rule, or is checked on the device.
    Checked,
    /// It is one of the cells of this [`Node::Interpolate`], at the same shift. The points are checked.
    Corner(NodeId),
    /// It stands for a gather of another graph, which has been checked.
    Derived,
}

/// A set of points, moved by a shift that is the same for all its points.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// The serial number of the set, a uniform `i64`.
    pub set: NodeId,
    /// What is added to the coordinates: a uniform `f64` for each axis.
    pub shift: Vec<NodeId>,
    /// The least and the greatest position along each axis, as uniform `f64`s.
    pub bounds: Vec<[NodeId; 2]>,
}

/// A grid of floats between its cells, with multilinear weights. Its adjoint is a [`Scatter`](super::Scatter).
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Interpolation {
    /// The cells that are read.
    pub version: Version,
    /// The name that they are read by, whose boundary rules apply.
    pub grid: GridId,
    /// Where the points are.
    pub site: Site,
}

/// A function of the cell.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Node {
    /// A number known at compile time.
    Const(Value),
    /// A number that the host passes, by its position among them.
    Host(usize),
    /// The time loop's counter, an `i64`.
    Counter,
    /// A grid's length along an axis, an `i64`.
    Extent(GridId, usize),
    /// The cell's index along an axis, an `i64`.
    Index(usize),
    /// A cell of a grid.
    Read(Read),
    /// A cell of a grid, at one `i64` for each of its axes.
    Gather(Gather, Vec<Element>),
    /// A grid at a scattered point, which has one `f64` coordinate for each of its axes.
    Interpolate(Interpolation, Vec<Element>),
    /// An operation.
    Apply(Op, Vec<Element>),
}

impl Node {
    /// The operands of an operation, or where a gather or an interpolation reads; nothing for the other nodes.
    pub fn operands(&self) -> &[Element] {
        match self {
            Node::Apply(_, operands) | Node::Gather(_, operands) | Node::Interpolate(_, operands) => operands,
            _ => &[],
        }
    }
}

/// What a node's value depends on.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Dependence {
    axes: [bool; MAX_RANK],
    grids: bool,
    counter: bool,
}

/// The nodes of a graph.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Nodes {
    interned: IndexMap<Node, (Type, Dependence)>,
    subnormals: Subnormals,
}

impl Index<NodeId> for Nodes {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        self.interned.get_index(id.0).expect("the id is of this graph").0
    }
}

impl Nodes {
    /// No nodes yet, for operations that treat subnormal numbers so.
    pub fn new(subnormals: Subnormals) -> Nodes {
        Nodes { subnormals, ..Nodes::default() }
    }

    /// What its operations do with subnormal numbers.
    pub fn subnormals(&self) -> Subnormals {
        self.subnormals
    }

    /// A number known at compile time.
    pub fn constant(&mut self, value: Value) -> Element {
        self.intern(Node::Const(self.subnormals.admit(value)), value.ty(), Dependence::default()).into()
    }

    /// The host's number at `position`.
    pub fn host(&mut self, position: usize, ty: Type) -> Element {
        self.intern(Node::Host(position), ty, Dependence::default()).into()
    }

    /// The time loop's counter.
    pub fn counter(&mut self) -> Element {
        self.intern(Node::Counter, Type::I64, Dependence { counter: true, ..Dependence::default() }).into()
    }

    /// A grid's length along `axis`.
    pub fn extent(&mut self, grid: GridId, axis: usize) -> Element {
        self.intern(Node::Extent(grid, axis), Type::I64, Dependence::default()).into()
    }

    /// The cell's index along `axis`.
    pub fn index(&mut self, axis: usize) -> Element {
        let mut dependence = Dependence::default();
        dependence.axes[axis] = true;
        self.intern(Node::Index(axis), Type::I64, dependence).into()
    }

    /// The `i64` that a subscript stands for.
    pub fn subscript(&mut self, subscript: Subscript) -> Element {
        match subscript {
            Subscript::Along { axis, offset } => Element { shift: Offset::along(axis, offset), ..self.index(axis) },
            Subscript::At(position) => position.into(),
        }
    }

    /// A cell of a grid of `ty`.
    pub fn read(&mut self, mut read: Read, ty: Type) -> Element {
        let mut dependence = Dependence { grids: true, ..Dependence::default() };
        let mut shift = Offset::ZERO;
        for subscript in &mut read.subscripts {
            match subscript {
                Subscript::Along { axis, offset } => {
                    if !std::mem::replace(&mut dependence.axes[*axis], true) {
                        shift[*axis] = *offset;
                    }
                    *offset -= shift[*axis];
                }
                Subscript::At(position) => dependence.counter |= self.uses_counter(*position),
            }
        }
        Element { node: self.intern(Node::Read(read), ty, dependence), shift }
    }

    /// The same as a node of its own, which is no shift of a read at other offsets.
    pub fn pinned_read(&mut self, read: Read, ty: Type) -> Element {
        let shared = self.read(read.clone(), ty).node;
        self.intern(Node::Read(read), ty, self.dependence(shared)).into()
    }

    /// The result of `op`, folded where that needs only constants.
    ///
    /// # Panics
    /// If [`Op::result`] refuses the operands' types.
    pub fn apply(&mut self, op: Op, operands: &[Element]) -> Element {
        let types: Vec<Type> = operands.iter().map(|operand| self.ty(operand.node)).collect();
        let ty = op.result(&types).unwrap_or_else(|| panic!("{op:?} does not take {types:?}"));
        if let Some(folded) = self.fold(op, operands) {
            return folded;
        }
        let mut operands = operands.to_vec();
        // The reuse pass needs to know which terms of a float sum were written next to each other.
        if op.commutes() && !(op == Op::Add && ty.is_float()) {
            operands[..2].sort();
        }
        let (dependence, shift) = self.normalise(&mut operands);
        Element { node: self.intern(Node::Apply(op, operands), ty, dependence), shift }
    }

    /// `a op b`, with `b` as a constant of the type of `a`.
    pub fn with_constant(&mut self, op: Op, a: Element, b: i64) -> Element {
        let b = self.constant(self.ty(a.node).of(b));
        self.apply(op, &[a, b])
    }

    /// `value`, as the result of an operation that changes no normal number. Only a copy may be subnormal in a program
    /// that flushes, so there `1.0 * u` is not `u`.
    pub fn computed(&mut self, value: Element) -> Element {
        let is_copy = !matches!(self[value.node], Node::Apply(op, _) if op != Op::Group && op != Op::Select);
        let flushes = self.subnormals.affects(Op::Mul, self.ty(value.node));
        if flushes && is_copy && !self.is_uniform(value.node) { self.with_constant(Op::Mul, value, 1) } else { value }
    }

    /// Minus `value`, which wraps if its type has no sign.
    pub fn negated(&mut self, value: Element) -> Element {
        let ty = self.ty(value.node);
        if ty.is_signed() {
            return self.apply(Op::Neg, &[value]);
        }
        let zero = self.constant(ty.of(0));
        self.apply(Op::Sub, &[zero, value])
    }

    /// A cell of a grid of `ty`, at computed subscripts.
    pub fn gather(&mut self, gather: Gather, subscripts: &[Element], ty: Type) -> Element {
        let mut subscripts = subscripts.to_vec();
        let (dependence, shift) = self.normalise(&mut subscripts);
        let dependence = Dependence { grids: true, ..dependence };
        Element { node: self.intern(Node::Gather(gather, subscripts), ty, dependence), shift }
    }

    /// A grid of `ty`, at the point with these coordinates.
    pub fn interpolate(&mut self, interpolation: Interpolation, coordinates: &[Element], ty: Type) -> Element {
        let mut coordinates = coordinates.to_vec();
        let (mut dependence, shift) = self.normalise(&mut coordinates);
        dependence.counter |= interpolation.site.shift.iter().any(|&part| self.uses_counter(part));
        Element { node: self.intern(Node::Interpolate(interpolation, coordinates), ty, dependence), shift }
    }

    /// Takes a node of another graph just as it is, once its parts have been renamed.
    pub(super) fn adopt(&mut self, node: Node, ty: Type) -> NodeId {
        let mut dependence = self.normalise(&mut node.operands().to_vec()).0;
        match &node {
            Node::Counter => dependence.counter = true,
            Node::Index(axis) => dependence.axes[*axis] = true,
            Node::Read(read) => return self.pinned_read(read.clone(), ty).node,
            Node::Gather(..) => dependence.grids = true,
            Node::Interpolate(it, _) => dependence.counter |= it.site.shift.iter().any(|&part| self.uses_counter(part)),
            _ => {}
        }
        self.intern(node, ty, dependence)
    }

    /// A node like `node`, on other operands.
    pub fn rebuild(&mut self, node: NodeId, operands: &[Element]) -> Element {
        match self[node] {
            Node::Apply(op, _) => self.apply(op, operands),
            Node::Gather(gather, _) => self.gather(gather, operands, self.ty(node)),
            Node::Interpolate(ref interpolation, _) => self.interpolate(interpolation.clone(), operands, self.ty(node)),
            _ => node.into(),
        }
    }

    /// Takes the operands' common translation out, and gives it with what they depend on.
    fn normalise(&self, operands: &mut [Element]) -> (Dependence, Offset) {
        let mut dependence = Dependence::default();
        let mut shift = Offset::ZERO;
        for operand in operands {
            let inner = self.dependence(operand.node);
            dependence.grids |= inner.grids;
            dependence.counter |= inner.counter;
            for axis in (0..MAX_RANK).filter(|&axis| inner.axes[axis]) {
                if !std::mem::replace(&mut dependence.axes[axis], true) {
                    shift[axis] = operand.shift[axis];
                }
                operand.shift[axis] -= shift[axis];
            }
        }
        (dependence, shift)
    }

    fn fold(&mut self, op: Op, operands: &[Element]) -> Option<Element> {
        let constants: Option<Vec<Value>> = operands.iter().map(|operand| self.as_constant(operand.node)).collect();
        if let Some(constants) = constants {
            return Some(self.constant(self.subnormals.evaluate(op, &constants)));
        }
        let first = operands[0];
        match (op, &self[first.node]) {
            (Op::Select, Node::Const(condition)) => Some(operands[if condition.is_true() { 1 } else { 2 }]),
            (Op::Group, Node::Apply(inner, _)) if *inner != Op::Group => None,
            (Op::Group, _) => Some(first),
            (Op::Cast(ty), _) if ty == self.ty(first.node) => Some(first),
            _ => None,
        }
    }

    /// `element` as seen from the cell at `offset`.
    pub fn shifted(&self, mut element: Element, offset: Offset) -> Element {
        for axis in (0..MAX_RANK).filter(|&axis| self.varies_along(element.node, axis)) {
            element.shift[axis] += offset[axis];
        }
        element
    }

    fn intern(&mut self, node: Node, ty: Type, dependence: Dependence) -> NodeId {
        NodeId(self.interned.insert_full(node, (ty, dependence)).0)
    }

    /// Puts a new `node`, of the same type and dependence, in the place of another for all its users.
    pub fn replace(&mut self, id: NodeId, node: Node) {
        self.interned.replace_index(id.0, node).expect("the node is new");
    }

    fn dependence(&self, id: NodeId) -> Dependence {
        self.interned[id.0].1
    }

    /// Every node, operands first.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + ExactSizeIterator + use<> {
        (0..self.interned.len()).map(NodeId)
    }

    /// The type of a node's value.
    pub fn ty(&self, id: NodeId) -> Type {
        self.interned[id.0].0
    }

    /// A node's value, if it is known at compile time.
    pub fn as_constant(&self, id: NodeId) -> Option<Value> {
        match self[id] {
            Node::Const(value) => Some(value),
            _ => None,
        }
    }

    /// Whether a node's value changes along a loop axis.
    pub fn varies_along(&self, id: NodeId, axis: usize) -> bool {
        self.dependence(id).axes[axis]
    }

    /// Whether the host can compute a node: it depends on no cell and on no grid's data.
    pub fn is_uniform(&self, id: NodeId) -> bool {
        let dependence = self.dependence(id);
        !dependence.grids && !dependence.axes.contains(&true)
    }

    /// Whether a node depends on a grid's data.
    pub fn reads_grids(&self, id: NodeId) -> bool {
        self.dependence(id).grids
    }

    /// Whether a node depends on the time loop's counter.
    pub fn uses_counter(&self, id: NodeId) -> bool {
        self.dependence(id).counter
    }
}

impl Arithmetic for Nodes {
    type Number = Element;

    fn constant(&mut self, value: Value) -> Element {
        Nodes::constant(self, value)
    }

    fn apply(&mut self, op: Op, operands: &[Element]) -> Element {
        Nodes::apply(self, op, operands)
    }

    fn type_of(&self, number: Element) -> Type {
        self.ty(number.node)
    }
}
