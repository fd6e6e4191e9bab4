//! Chooses which of the overlap graph's shared values are stored.
//!
//! In `flux - flux[i - 1]` a cell needs `flux` at two shifts. Stored, it is computed once for each cell of a subtile
//! and its halo, and loaded twice. A cheap value is computed again, or shared in registers by the rows of a jam.

use super::formula::{Formula, LOAD, price};
use std::array::from_fn;
use std::collections::{BTreeMap, BTreeSet};
use stencil_ir::cpu::UnrollAndJam;
use stencil_ir::{Element, MAX_RANK, NodeId, Nodes, Offset, Reach, Stage};

/// Each is tried as the cost that a shared value must exceed to be stored.
const THRESHOLDS: [f64; 4] = [48.0, 16.0, 6.0, 0.0];

/// Storing makes subtiles short and calls many, which the costs leave out.
const LEAST_GAIN: f64 = 0.2;

/// For each rank, a subtile that stays in the first-level cache; and one whose halo is a small part of it.
const SMALL_SUBTILES: [[usize; MAX_RANK]; MAX_RANK] = [[1, 1, 1, 2048], [1, 1, 8, 512], [1, 4, 4, 384], [4, 4, 4, 64]];
const LARGE_SUBTILES: [[usize; MAX_RANK]; MAX_RANK] =
    [[1, 1, 1, 2048], [1, 1, 32, 256], [1, 8, 16, 128], [4, 4, 8, 64]];

/// The stored values of a subtile should fit a second-level cache.
const MOST_STORED_CELLS: usize = 1 << 16;

/// The layers of a stage, in order.
pub(super) struct Sharing<'a> {
    pub layers: Vec<Values<'a>>,
    /// For each stored node, the shift at which a cell of its place has it.
    pub anchors: BTreeMap<NodeId, Offset>,
    pub subtile: [usize; MAX_RANK],
    pub cost: f64,
}

/// What one layer computes.
pub(super) struct Values<'a> {
    pub formula: Formula<'a>,
    pub roots: Vec<Element>,
    pub halo: Reach,
    pub jam: Option<UnrollAndJam>,
}

impl<'a> Sharing<'a> {
    /// The cheapest that is found. An edge stores nothing, since its halo would be larger than itself.
    pub fn choose(nodes: &'a Nodes, stage: &Stage, may_share: bool, spans_rows: bool) -> Sharing<'a> {
        let whole = Formula { nodes, rank: stage.rank(), stored: BTreeSet::new(), spans_rows };
        let roots: Vec<Element> = stage.values().collect();
        let mut best = Sharing::of(&whole, &roots, &BTreeMap::new());
        if stage.is_edge() || !may_share || spans_rows {
            return best;
        }
        let footprint = nodes.footprint(roots.iter().copied());
        let shared = shared_values(&whole, &roots, &footprint);
        let (mut to_beat, mut previous) = ((1.0 - LEAST_GAIN) * best.cost, BTreeMap::new());
        for threshold in THRESHOLDS {
            let stored = dearer_than(threshold, &whole, footprint.keys().copied(), &shared);
            if stored != previous {
                let sharing = Sharing::of(&whole, &roots, &stored);
                if sharing.cost < to_beat {
                    (to_beat, best) = (sharing.cost, sharing);
                }
            }
            previous = stored;
        }
        best
    }

    fn of(whole: &Formula<'a>, roots: &[Element], stored: &BTreeMap<NodeId, Stored>) -> Sharing<'a> {
        let subtile = subtile(whole.rank, stored.len());
        let last = stored.values().map(|value| value.layer + 1).max().unwrap_or(0);
        let mut halos: Vec<Option<Reach>> = vec![None; last];
        halos.push(Some(Reach::default()));
        let (mut layers, mut cost) = (Vec::new(), 0.0);
        for layer in (0..=last).rev() {
            let earlier = stored.iter().filter(|(_, value)| value.layer < layer).map(|(&node, _)| node);
            let formula = Formula { stored: earlier.collect(), ..*whole };
            let own = stored.iter().filter(|(_, value)| value.layer == layer);
            let own = own.map(|(&node, value)| Element { node, shift: value.anchor });
            let roots = if layer == last { roots.to_vec() } else { own.collect() };
            let halo = halos[layer].expect("a later layer reads each one");
            for Element { node, shift } in formula.values(roots.iter().copied()) {
                if let Some(value) = stored.get(&node).filter(|value| value.layer < layer) {
                    let needed = halo.shifted(shift - value.anchor);
                    halos[value.layer] = Some(halos[value.layer].map_or(needed, |known| known.union(needed)));
                }
            }
            let (jam, cost_of_cell) = formula.jam(&roots, subtile);
            let growth = |axis: usize| {
                1.0 + f64::from(halo.high[axis] - halo.low[axis]) / subtile[axis + MAX_RANK - whole.rank] as f64
            };
            cost += cost_of_cell * (0..whole.rank).map(growth).product::<f64>();
            layers.push(Values { formula, roots, halo, jam });
        }
        layers.reverse();
        Sharing { layers, anchors: stored.iter().map(|(&node, value)| (node, value.anchor)).collect(), subtile, cost }
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Stored {
    anchor: Offset,
    /// After the layers of all the stored values that it is computed from.
    layer: usize,
}

/// The nodes that a cell needs at several shifts even if all such are stored, each with the middle of those shifts.
/// Values that are taken at their middles line up, and so have their operands in common.
fn shared_values(
    whole: &Formula<'_>,
    roots: &[Element],
    reaches: &BTreeMap<NodeId, Reach>,
) -> BTreeMap<NodeId, Offset> {
    let mut open: BTreeMap<NodeId, BTreeSet<Offset>> = BTreeMap::new();
    roots.iter().for_each(|root| _ = open.entry(root.node).or_default().insert(root.shift));
    let mut shared = BTreeMap::new();
    while let Some((node, shifts)) = open.pop_last() {
        let Some(mut shift) = shifts.first().copied().filter(|_| whole.is_computed(node)) else { continue };
        if shifts.len() > 1 {
            let Reach { low, high } = reaches[&node];
            shift = Offset(from_fn(|axis| (low[axis] + high[axis]).div_euclid(2)));
            shared.insert(node, shift);
        }
        for operand in whole.nodes.operands(Element { node, shift }) {
            open.entry(operand.node).or_default().insert(operand.shift);
        }
    }
    shared
}

/// The `shared` values that cost more than `threshold` to compute from reads and from each other.
fn dearer_than(
    threshold: f64,
    whole: &Formula<'_>,
    operands_first: impl Iterator<Item = NodeId>,
    shared: &BTreeMap<NodeId, Offset>,
) -> BTreeMap<NodeId, Stored> {
    let mut stored = BTreeMap::new();
    // For each node, what a use of it costs, and the first layer that can use it.
    let mut uses: BTreeMap<NodeId, (f64, usize)> = BTreeMap::new();
    for node in operands_first.filter(|&node| whole.is_per_cell(node)) {
        let operands = whole.nodes[node].operands().iter().filter_map(|operand| uses.get(&operand.node));
        let own = (price(whole.nodes, node), 0);
        let (cost, layer) = operands.fold(own, |(cost, layer), operand| (cost + operand.0, layer.max(operand.1)));
        match shared.get(&node).filter(|_| cost > threshold) {
            Some(&anchor) => {
                stored.insert(node, Stored { anchor, layer });
                uses.insert(node, (LOAD, layer + 1))
            }
            None => uses.insert(node, (cost, layer)),
        };
    }
    stored
}

fn subtile(rank: usize, stored: usize) -> [usize; MAX_RANK] {
    let mut subtile = if stored == 0 { SMALL_SUBTILES[rank - 1] } else { LARGE_SUBTILES[rank - 1] };
    while stored * subtile.iter().product::<usize>() > MOST_STORED_CELLS {
        // Rows are worth keeping longer than the other sides, since they are what vectors run along.
        let slack = |axis: usize| subtile[axis] / if axis == MAX_RANK - 1 { 32 } else { 2 };
        let halvable = (0..MAX_RANK).filter(|&axis| slack(axis) > 1);
        let Some(longest) = halvable.max_by_key(|&axis| slack(axis)) else { break };
        subtile[longest] /= 2;
    }
    subtile
}
