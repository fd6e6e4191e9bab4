//! Cuts a *layer*, the values that are computed together over a subtile, into loops that LLVM vectorises.
//!
//! A formula that is too long for one loop takes several. Gathers keep a loop scalar, so they get one of their own.

use super::formula::{Formula, MOST_VALUES_IN_A_LOOP, length};
use std::collections::{BTreeMap, HashMap, HashSet};
use stencil_ir::{Element, Node};

/// With no more than this many other values for each gather, one scalar loop is faster than two loops.
const SCALAR_VALUES_PER_GATHER: usize = 3;

/// The loops of a layer.
pub(super) struct Parts {
    /// What each computes, operands first.
    pub loops: Vec<Vec<Element>>,
    /// The loop that stores each root.
    pub stored_by: Vec<usize>,
    /// The workspace of each value that a later loop uses.
    pub carried: HashMap<Element, usize>,
    pub workspaces: usize,
}

impl Parts {
    pub fn of(formula: &Formula<'_>, roots: &[Element]) -> Parts {
        let nodes = formula.nodes;
        let is_gather =
            |value: &Element| formula.is_computed(value.node) && matches!(nodes[value.node], Node::Gather(..));
        let gathers: Vec<Element> = formula.values(roots.iter().copied()).into_iter().filter(is_gather).collect();
        let values = formula.values(gathers.iter().chain(roots).copied());
        let scalar = values.iter().rposition(is_gather).map_or(0, |last| last + 1);
        let has_vector_loop = scalar > 0 && values.len() - scalar > SCALAR_VALUES_PER_GATHER * gathers.len();

        let mut loops = vec![Vec::new()];
        let mut in_loop: HashSet<Element> = HashSet::new();
        let mut is_scalar = has_vector_loop;
        // What the elementary functions of the loop add to it.
        let mut inlined = 0;
        for (position, &value) in values.iter().enumerate().filter(|(_, value)| formula.is_computed(value.node)) {
            if in_loop.len() + inlined >= MOST_VALUES_IN_A_LOOP || (is_scalar && position >= scalar) {
                loops.push(Vec::new());
                in_loop.clear();
                inlined = 0;
                is_scalar &= position < scalar;
            }
            in_loop.extend(nodes.operands(value).into_iter().filter(|operand| formula.is_per_cell(operand.node)));
            in_loop.insert(value);
            inlined += length(nodes, value.node) - 1;
            loops.last_mut().expect("there is always a loop").push(value);
        }
        let placed = loops.iter().zip(0..).flat_map(|(values, number)| values.iter().map(move |&it| (it, number)));
        let homes: HashMap<Element, usize> = placed.collect();
        // A root that is only moved takes a load and a store in the last loop.
        let mut size = in_loop.len();
        let mut make_space = || {
            if size >= MOST_VALUES_IN_A_LOOP {
                loops.push(Vec::new());
                size = 0;
            }
            size += 2;
            loops.len() - 1
        };
        let stored_by = roots.iter().map(|root| homes.get(root).copied().unwrap_or_else(&mut make_space)).collect();
        let mut parts = Parts { loops, stored_by, carried: HashMap::new(), workspaces: 0 };
        parts.give_workspaces(formula);
        parts
    }

    /// A workspace is free once the last loop that uses its value is done.
    fn give_workspaces(&mut self, formula: &Formula<'_>) {
        let mut last_use: HashMap<Element, usize> = HashMap::new();
        for (number, values) in self.loops.iter().enumerate() {
            last_use.extend(values.iter().flat_map(|&value| formula.nodes.operands(value)).map(|used| (used, number)));
        }
        let (mut free, mut freed_after) = (Vec::new(), BTreeMap::<usize, Vec<usize>>::new());
        for (number, values) in self.loops.iter().enumerate() {
            for value in values {
                if let Some(&last) = last_use.get(value).filter(|&&last| last > number) {
                    let workspace = free.pop().unwrap_or(self.workspaces);
                    self.workspaces = self.workspaces.max(workspace + 1);
                    self.carried.insert(*value, workspace);
                    freed_after.entry(last).or_default().push(workspace);
                }
            }
            free.extend(freed_after.remove(&number).unwrap_or_default());
        }
    }
}
