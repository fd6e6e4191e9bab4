//! All that one cell of a stage computes, element by element.

use std::collections::BTreeMap;
use stencil_ir::{Element, Frozen, MAX_RANK, Node, Offset, Stage, Version};

/// Some of the grids that a stage reads at neighbours, a bit for each. Past 128 of them, they share bits.
pub(crate) type Functions = u128;

/// The elements that are not uniform, operands first.
pub(crate) struct ExpressionDag {
    pub elements: Vec<Element>,
    pub operands: Vec<Vec<usize>>,
    /// The grids whose neighbours each depends on.
    pub functions: Vec<Functions>,
    /// The bytes of each, if it can be stored: its type must be that of an output.
    pub stored_bytes: Vec<Option<u64>>,
    /// For each read of a grid of the stage's rank, the version and the bytes of a cell.
    pub loads: Vec<Option<(Version, u64)>>,
    /// The element of each of the stage's values, unless that is uniform.
    pub roots: Vec<Option<usize>>,
    /// How many of those are outputs; the others are terms of reductions.
    pub outputs: usize,
    pub function_count: usize,
}

impl ExpressionDag {
    pub fn new(graph: &Frozen, stage: &Stage) -> ExpressionDag {
        let nodes = &graph.nodes;
        let elements: Vec<Element> =
            nodes.elements(stage.values()).into_iter().filter(|element| !nodes.is_uniform(element.node)).collect();
        let position = |element: Element| elements.binary_search(&element).ok();
        let operands_of = |&element: &Element| nodes.operands(element).into_iter().filter_map(position).collect();
        let operands: Vec<Vec<usize>> = elements.iter().map(operands_of).collect();
        let load = |&Element { node, .. }: &Element| match &nodes[node] {
            Node::Read(read) if read.is_aligned(stage.rank()) => Some((read.version, nodes.ty(node).size() as u64)),
            _ => None,
        };
        let loads: Vec<Option<(Version, u64)>> = elements.iter().map(load).collect();

        let mut reads: BTreeMap<Version, Vec<usize>> = BTreeMap::new();
        for (position, (version, _)) in loads.iter().enumerate().filter_map(|(at, load)| Some((at, (*load)?))) {
            reads.entry(version).or_default().push(position);
        }
        reads.retain(|_, reads| reads.len() > 1);
        let function_count = reads.len().min(Functions::BITS as usize);
        let mut functions: Vec<Functions> = vec![0; elements.len()];
        for (number, own) in reads.values().enumerate() {
            let centre = centre(own.iter().map(|&read| elements[read].shift));
            for &read in own.iter().filter(|&&read| elements[read].shift != centre) {
                functions[read] = 1 << (number * function_count / reads.len());
            }
        }
        for (position, operands) in operands.iter().enumerate() {
            functions[position] = operands.iter().fold(functions[position], |all, &operand| all | functions[operand]);
        }

        let is_stored = |ty| stage.updates().iter().any(|update| graph.grids[update.version.grid.0].ty == ty);
        let types = elements.iter().map(|element| nodes.ty(element.node));
        let stored_bytes = types.map(|ty| is_stored(ty).then_some(ty.size() as u64)).collect();
        let (roots, outputs) = (stage.values().map(position).collect(), stage.updates().len());
        ExpressionDag { elements, operands, functions, stored_bytes, loads, roots, outputs, function_count }
    }

    pub fn len(&self) -> usize {
        self.elements.len()
    }

    pub fn position(&self, element: Element) -> Option<usize> {
        self.elements.binary_search(&element).ok()
    }

    /// The functions of each piece that has any, from [`Cut::pieces`](crate::gpu::schedule::plan::Cut::pieces).
    pub fn groups(&self, pieces: &[u8]) -> Vec<Functions> {
        let mut groups: BTreeMap<u8, Functions> = BTreeMap::new();
        for (function, &piece) in (0..self.function_count).zip(pieces.iter().cycle()) {
            *groups.entry(piece).or_default() |= 1 << function;
        }
        groups.into_values().collect()
    }
}

/// The one cell of a grid that any piece may read: the cell itself, unless all reads lie well to a side.
fn centre(shifts: impl Iterator<Item = Offset> + Clone) -> Offset {
    Offset(std::array::from_fn::<_, MAX_RANK, _>(|axis| {
        let along = || shifts.clone().map(|shift| shift[axis]);
        let middle = (along().min().unwrap_or(0) + along().max().unwrap_or(0)) / 2;
        if along().filter(|&d| d == middle).count() > along().filter(|&d| d == 0).count() { middle } else { 0 }
    }))
}
