//! Takes the next piece off a stage, so that it hands the fewest bytes on.

use super::dag::{ExpressionDag, Functions};
use crate::gpu::schedule::mincut::{Network, Side};
use std::collections::{BTreeMap, BTreeSet};

/// More bytes than any cut has.
const UNLIMITED: u64 = 1 << 40;
/// What cannot be stored is computed again from the neighbours, which defeats the cut.
const UNSTORABLE: u64 = 1 << 10;

/// How far the pieces so far have got.
#[derive(Clone)]
pub(crate) struct Progress<'a> {
    dag: &'a ExpressionDag,
    /// The functions that later pieces read at neighbours.
    left: Functions,
    is_stored: Vec<bool>,
    /// What the pieces read and write for each cell.
    pub bytes: u64,
}

impl<'a> Progress<'a> {
    pub fn new(dag: &'a ExpressionDag) -> Progress<'a> {
        Progress { dag, left: Functions::MAX, is_stored: vec![false; dag.len()], bytes: 0 }
    }

    /// The values of the stage that are still to be assigned or reduced.
    fn unfinished(&self) -> impl Iterator<Item = usize> {
        let roots = self.dag.roots.iter().enumerate().filter_map(|(position, root)| Some((position, (*root)?)));
        roots.filter(|&(position, root)| position >= self.dag.outputs || !self.is_stored[root]).map(|(_, root)| root)
    }

    /// Whether later pieces need each element, to compute it or to load it.
    pub fn needed(&self) -> Vec<bool> {
        self.cone(self.unfinished())
    }

    fn cone(&self, roots: impl Iterator<Item = usize>) -> Vec<bool> {
        let mut is_needed = vec![false; self.dag.len()];
        roots.for_each(|root| is_needed[root] = true);
        for element in (0..self.dag.len()).rev() {
            if is_needed[element] {
                self.operands(element).iter().for_each(|&operand| is_needed[operand] = true);
            }
        }
        is_needed
    }

    fn operands(&self, element: usize) -> &'a [usize] {
        if self.is_stored[element] { &[] } else { &self.dag.operands[element] }
    }

    /// The bytes that a piece moves to compute and store `values`.
    fn traffic(&self, values: &[usize]) -> u64 {
        let dag = self.dag;
        let is_needed = self.cone(values.iter().copied());
        let needed = || (0..dag.len()).filter(|&element| is_needed[element]);
        let grids: BTreeSet<_> = needed().filter(|&e| !self.is_stored[e]).filter_map(|e| dag.loads[e]).collect();
        let handed = needed().filter(|&element| self.is_stored[element]).chain(values.iter().copied());
        grids.iter().map(|(_, bytes)| bytes).sum::<u64>() + handed.filter_map(|e| dag.stored_bytes[e]).sum::<u64>()
    }

    /// The bytes of all pieces, if the next is the last.
    pub fn final_bytes(&self) -> u64 {
        self.bytes + self.traffic(&self.unfinished().collect::<Vec<_>>())
    }

    /// Adds the piece that is the last to read the neighbours of `functions`, and gives what it stores.
    pub fn peel(&mut self, functions: Functions) -> Vec<usize> {
        self.left &= !functions;
        let (dag, is_needed) = (self.dag, self.needed());
        let mut is_fresh = vec![false; dag.len()];
        for element in (0..dag.len()).filter(|&element| is_needed[element] && !self.is_stored[element]) {
            let is_neighbour = dag.loads[element].is_some() && dag.functions[element] & functions != 0;
            let follows = dag.operands[element].iter().any(|&operand| is_fresh[operand]);
            is_fresh[element] = dag.functions[element] & self.left == 0 && (is_neighbour || follows);
        }
        let is_computed = cheapest_piece(self, &is_needed, &is_fresh);

        let mut is_wanted = vec![false; dag.len()];
        let later = (0..dag.len()).filter(|&user| is_needed[user] && !is_computed[user]);
        let operands = later.flat_map(|user| self.operands(user).iter().copied());
        operands.chain(self.unfinished()).for_each(|element| is_wanted[element] = true);
        let is_handed_on =
            |&element: &usize| is_computed[element] && is_wanted[element] && dag.stored_bytes[element].is_some();
        let stored: Vec<usize> = (0..dag.len()).filter(is_handed_on).collect();
        self.bytes += self.traffic(&stored);
        stored.iter().for_each(|&element| self.is_stored[element] = true);
        stored
    }
}

/// Which fresh elements the next piece computes. Of the cheapest pieces it is the one that leaves least work.
///
/// The pieces are the cuts of a flow network, with their traffic as capacity. An element is *fresh* if this piece could
/// compute it and later ones could not start it again. It has two vertices: one on the source's side if the piece
/// computes it, and one on the sink's if a later piece needs it. Other elements have only the first.
fn cheapest_piece(progress: &Progress, is_needed: &[bool], is_fresh: &[bool]) -> Vec<bool> {
    const SOURCE: usize = 0;
    const SINK: usize = 1;
    let dag = progress.dag;
    let mut users: Vec<Vec<usize>> = vec![Vec::new(); dag.len()];
    for user in (0..dag.len()).filter(|&user| is_needed[user]) {
        progress.operands(user).iter().for_each(|&operand| users[operand].push(user));
    }
    let mut ends: BTreeMap<usize, bool> = BTreeMap::new();
    ends.extend(progress.unfinished().map(|root| (root, dag.roots[..dag.outputs].contains(&Some(root)))));

    let (mut edges, mut count) = (BTreeSet::new(), 2);
    let mut add = || {
        count += 1;
        count - 1
    };
    let mut vertices: Vec<Option<usize>> = vec![None; dag.len()];
    let mut grids = BTreeMap::new();
    for element in (0..dag.len()).rev() {
        let takers: BTreeSet<usize> = users[element].iter().filter_map(|&user| vertices[user]).collect();
        if takers.is_empty() && !is_fresh[element] {
            continue;
        }
        // A stencil's running sum is never worth storing: it shares the vertex of its user.
        let is_link = |user: usize| {
            is_fresh[user] && dag.stored_bytes[user].is_some() && dag.operands[user].iter().all(|&e| is_fresh[e])
        };
        if let (&[user], None) = (&users[element][..], dag.loads[element])
            && is_fresh[element]
            && !ends.contains_key(&element)
            && is_link(user)
            && vertices[user].is_some()
        {
            vertices[element] = vertices[user];
            continue;
        }
        let own = match dag.loads[element] {
            Some((version, _)) if !is_fresh[element] => *grids.entry(version).or_insert_with(&mut add),
            _ => add(),
        };
        vertices[element] = Some(own);
        edges.extend(takers.iter().map(|&taker| (taker, own, UNLIMITED)));
        let bytes = dag.stored_bytes[element];
        if is_fresh[element] {
            let later = add();
            // An output is stored whoever computes it.
            let trips = match ends.get(&element) {
                Some(true) => u64::from(!users[element].is_empty()),
                _ => 2,
            };
            edges.insert((own, later, bytes.map_or(UNSTORABLE, |bytes| trips * bytes)));
            let needs = users[element].iter().map(|&user| vertices[user].filter(|_| is_fresh[user]).unwrap_or(SINK));
            edges.extend(needs.chain(ends.get(&element).map(|_| SINK)).map(|user| (later, user, UNLIMITED)));
            if let Some((version, _)) = dag.loads[element] {
                let grid = *grids.entry(version).or_insert_with(&mut add);
                edges.extend([(SOURCE, own, UNLIMITED), (SOURCE, grid, UNLIMITED)]);
            }
        } else if progress.is_stored[element] {
            edges.insert((own, SINK, bytes.unwrap_or(0)));
        } else if let Some((_, bytes)) = dag.loads[element] {
            edges.insert((own, SINK, bytes));
        }
    }
    let reaches_sink = Network::new(count, edges).cut([SOURCE, SINK], Side::Sink);
    let is_computed = |element: usize| is_fresh[element] && vertices[element].is_some_and(|own| !reaches_sink[own]);
    (0..dag.len()).map(is_computed).collect()
}
