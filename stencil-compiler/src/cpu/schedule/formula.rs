//! What one loop computes, in which order, and what that costs.

use indexmap::IndexSet;
use std::collections::{BTreeSet, HashSet};
use stencil_ir::cpu::UnrollAndJam;
use stencil_ir::{Element, MAX_RANK, Node, NodeId, Nodes, Offset, Op};

/// LLVM stops telling addresses apart at 250 in one loop, and then leaves it scalar. Its time also grows much faster
/// than a function's length.
pub(super) const MOST_VALUES_IN_A_LOOP: usize = 240;

/// The addresses of more rows than this cost a jam more than it shares.
const MOST_LINES_READ: usize = 28;
const MOST_LINES_WRITTEN: usize = 8;

/// In instructions. A line is a row that is read, and has to be fetched into the first-level cache.
pub(super) const LOAD: f64 = 1.0;
const LINE: f64 = 1.0;
const STORE: f64 = 1.5;

/// The share of the cost that twice the rows must save, and that a jam must save to be worth compiling.
const LEAST_GAIN_OF_DOUBLING: f64 = 0.05;
const LEAST_GAIN_OF_A_JAM: f64 = 0.1;

/// The nodes as one layer sees them.
#[derive(Clone)]
pub(super) struct Formula<'a> {
    pub nodes: &'a Nodes,
    pub rank: usize,
    /// The shared values that earlier layers have stored.
    pub stored: BTreeSet<NodeId>,
    /// Whether the loop may run on from row to row, so that no index is the same throughout it.
    pub spans_rows: bool,
}

impl Formula<'_> {
    /// Whether a value differs from cell to cell of a row. The others are computed before the loop.
    pub fn is_per_cell(&self, node: NodeId) -> bool {
        varies_in_row(self.nodes, node, self.rank, self.spans_rows)
    }

    pub fn is_loaded(&self, node: NodeId) -> bool {
        matches!(self.nodes[node], Node::Read(_)) || self.stored.contains(&node)
    }

    /// Whether the loop computes a value from others.
    pub fn is_computed(&self, node: NodeId) -> bool {
        self.is_per_cell(node) && !self.is_loaded(node) && !self.nodes[node].operands().is_empty()
    }

    /// The values of the loop for `roots`, operands first. The walk is depth first, so that few are live at once; and
    /// without recursion, as sums can be long.
    pub fn values(&self, roots: impl IntoIterator<Item = Element>) -> IndexSet<Element> {
        let mut done = IndexSet::new();
        for root in roots {
            let mut open = vec![(root, false)];
            while let Some((element, has_operands)) = open.pop() {
                if !self.is_per_cell(element.node) || done.contains(&element) {
                    continue;
                }
                if has_operands || !self.is_computed(element.node) {
                    done.insert(element);
                } else {
                    open.push((element, true));
                    open.extend(self.nodes.operands(element).into_iter().map(|operand| (operand, false)));
                }
            }
        }
        done
    }

    /// `roots` for each row of `jam` in turn.
    fn repeated(&self, roots: &[Element], UnrollAndJam { axis, rows }: UnrollAndJam) -> Vec<Element> {
        let on_row = |row| roots.iter().map(move |&root| self.nodes.shifted(root, Offset::along(axis, row)));
        (0..rows as i32).flat_map(on_row).collect()
    }

    /// The computed values of a jam, each as soon as the rows that it reads have come. A sum then takes one register
    /// while it waits for its next row.
    pub fn streamed(&self, roots: &[Element], jam: UnrollAndJam) -> Vec<Element> {
        let values = self.values(self.repeated(roots, jam));
        let mut ready: Vec<i32> = Vec::new();
        for &value in &values {
            let operands = if self.is_computed(value.node) { self.nodes.operands(value) } else { Vec::new() };
            let latest = operands.iter().filter_map(|operand| values.get_index_of(operand)).map(|at| ready[at]).max();
            ready.push(latest.unwrap_or(value.shift[jam.axis]));
        }
        let mut order: Vec<(i32, Element)> = ready.into_iter().zip(values).collect();
        order.sort_by_key(|&(row, _)| row);
        order.into_iter().map(|(_, value)| value).filter(|value| self.is_computed(value.node)).collect()
    }

    /// The cheapest jam for `roots` that fits in `subtile`, if one pays, and what a cell then costs.
    pub fn jam(&self, roots: &[Element], subtile: [usize; MAX_RANK]) -> (Option<UnrollAndJam>, f64) {
        let values = self.values(roots.iter().copied());
        let alone = self.cost(&values, roots.len());
        let mut best = (None, alone);
        for axis in (0..self.rank - 1).filter(|_| values.len() < MOST_VALUES_IN_A_LOOP && !self.spans_rows) {
            let mut cost = alone;
            let most_rows = subtile[axis + MAX_RANK - self.rank].min(MOST_LINES_WRITTEN / roots.len().max(1));
            for rows in [2, 4, 8].into_iter().filter(|&rows| rows <= most_rows) {
                let jam = UnrollAndJam { axis, rows };
                let values = self.values(self.repeated(roots, jam));
                let doubled = self.cost(&values, rows * roots.len()) / rows as f64;
                let computed = values
                    .iter()
                    .map(|value| if self.is_loaded(value.node) { 1 } else { length(self.nodes, value.node) });
                let fits = computed.sum::<usize>() <= MOST_VALUES_IN_A_LOOP && self.lines(&values) <= MOST_LINES_READ;
                if !fits || doubled > (1.0 - LEAST_GAIN_OF_DOUBLING) * cost {
                    break;
                }
                cost = doubled;
                if cost < best.1.min((1.0 - LEAST_GAIN_OF_A_JAM) * alone) {
                    best = (Some(jam), cost);
                }
            }
        }
        best
    }

    fn cost(&self, values: &IndexSet<Element>, stores: usize) -> f64 {
        let of_value = |value: &Element| if self.is_loaded(value.node) { LOAD } else { price(self.nodes, value.node) };
        values.iter().map(of_value).sum::<f64>() + LINE * self.lines(values) as f64 + STORE * stores as f64
    }

    fn lines(&self, values: &IndexSet<Element>) -> usize {
        let loads = values.iter().filter(|value| self.is_loaded(value.node));
        loads.map(|load| (load.node, load.shift.with(self.rank - 1, 0))).collect::<HashSet<_>>().len()
    }
}

/// The values that a node adds to a loop.
pub(super) fn length(nodes: &Nodes, node: NodeId) -> usize {
    let Node::Apply(Op::Call(function), _) = nodes[node] else { return 1 };
    match function.definition(nodes.ty(node)) {
        definition if definition.has_long_detour() => definition.usual_operations().len(),
        definition => definition.general.operations().count(),
    }
}

/// Whether a loop that computes a node may have to be run again, and so must not overwrite what it reads.
pub(super) fn may_be_repeated(nodes: &Nodes, node: NodeId) -> bool {
    let Node::Apply(Op::Call(function), _) = nodes[node] else { return false };
    !nodes.is_uniform(node) && function.definition(nodes.ty(node)).has_long_detour()
}

/// About how many simple instructions take as long as a node's own operation.
pub(super) fn price(nodes: &Nodes, node: NodeId) -> f64 {
    match nodes[node] {
        Node::Apply(Op::Group, _) => 0.0,
        Node::Apply(Op::Min | Op::Max, _) => 4.0,
        Node::Apply(Op::Div | Op::Sqrt, _) => 8.0,
        Node::Gather(..) | Node::Apply(Op::Rem | Op::RemEuclid | Op::DivEuclid, _) => 16.0,
        Node::Apply(Op::Call(_), _) => length(nodes, node) as f64,
        _ => 1.0,
    }
}

/// Whether a value differs from cell to cell of a loop along the last of `rank` axes, or along all if it `spans_rows`.
pub(in crate::cpu) fn varies_in_row(nodes: &Nodes, node: NodeId, rank: usize, spans_rows: bool) -> bool {
    (if spans_rows { 0 } else { rank - 1 }..rank).any(|axis| nodes.varies_along(node, axis))
}
