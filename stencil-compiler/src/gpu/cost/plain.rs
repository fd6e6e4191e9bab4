//! The profile of a kernel with one cell for each thread.

use super::profile::{BlockBytes, Kind, Operations, Profile, plane_bytes};
use super::reducing::Reducing;
use crate::gpu::kernel::LANES;
use crate::gpu::lower::order::Order;
use crate::gpu::schedule::partials::{self, Teams};
use crate::gpu::schedule::{Axes, Plain, Ranges, Shift, Source, box_count};
use std::collections::{BTreeMap, BTreeSet};
use stencil_ir::{Boxes, Cells, Frozen, Node, Rule, Stage, Uniforms, Version};

/// Its loops over the slab, and its tests of the region.
const INSTRUCTIONS_FOR_EACH_AXIS: f64 = 22.0;

/// What each row of a boundary region's box costs beyond its cells, however short it is.
const ROW_BYTES: f64 = 200.0;
/// A launch that waits in the queue behind a long kernel, as a share of one that the device waits for.
const QUEUED_LAUNCH: f64 = 0.6;

impl Profile {
    /// A kernel that `is_baseline` suits any shape, so it computes the addresses that are constants in others.
    pub(crate) fn plain(graph: &Frozen, uniforms: &Uniforms, stage: &Stage, plain: Plain, is_baseline: bool) -> Self {
        let (nodes, region, axes) = (&graph.nodes, uniforms.region(stage), Axes::new(stage.rank(), None));
        let short_sums = partials::short_sums(graph, uniforms.layouts(), stage).filter(|_| !is_baseline);
        // Their loops are constant.
        let share = short_sums.map_or(1.0, |terms| 1.0 / terms as f64);
        let mut iteration = Operations::instructions(share * INSTRUCTIONS_FOR_EACH_AXIS * stage.rank() as f64);
        let mut reads: BTreeMap<Version, BTreeSet<Shift>> = BTreeMap::new();
        let (elements, peak_words) = Order::of_elements(nodes, &stage.values().collect::<Vec<_>>());
        let ranges = Ranges::of(graph, uniforms.layouts(), stage).filter(|_| !is_baseline);
        let is_streamed = |read| Source::of(graph, read, axes).is_some_and(|it| !it.is_broadcast(&region.lengths()));
        for element in elements {
            match &nodes[element.node] {
                Node::Read(read) if is_streamed(read) => {
                    // A block spans the last two axes, so the one before those is the far one.
                    let along = |back: usize| stage.rank().checked_sub(back).map_or(0, |axis| element.shift[axis]);
                    let shift = Shift { z: along(3) + 64 * along(4), y: along(2), x: element.shift[axes.x] };
                    reads.entry(read.version).or_default().insert(shift);
                }
                _ => iteration += Operations::of_element(graph, element, ranges),
            }
        }

        let threads = plain.block[0] * plain.block[1];
        let across = if stage.rank() == 1 { threads } else { plain.block[0] };
        let across = region.length(axes.x).min(across as usize).next_power_of_two().min(across as usize) as f64;
        let size = [across, f64::from(threads) / across];
        let cell_bytes = |version: Version| graph.grids[version.grid.0].ty.size() as f64;
        let (mut traffic, mut planes, mut rule_words) = (BlockBytes { filled: 1.0, ..BlockBytes::default() }, 0.0, 0.0);
        for (&version, places) in &reads {
            let cell = cell_bytes(version);
            places.iter().for_each(|place| iteration += Operations::load(cell, place.x == 0));
            let rows: BTreeSet<(i32, i32)> = places.iter().map(|place| (place.z, place.y)).collect();
            iteration += Operations::instructions(2.0 + if is_baseline { 4.0 + 3.0 * rows.len() as f64 } else { 0.0 });
            // A warp with a cell at the border follows the rules for all of its reads.
            let rules = &graph.grids[version.grid.0].rules;
            if rules[rules.len() - 1] != [Rule::None; 2] && places.iter().any(|place| place.x != 0) {
                rule_words = (places.len() as f64).min(24.0).max(rule_words);
                let at_border = (2.0 * f64::from(LANES) / region.length(axes.x) as f64).min(1.0);
                let folds = if is_baseline { 40.0 * (places.len() as f64).sqrt() } else { 0.0 };
                iteration += Operations::instructions(at_border * (folds + 8.0 * places.len() as f64));
            }
            let depths: BTreeSet<i32> = places.iter().map(|place| place.z).collect();
            let own = size[0] * size[1] * cell;
            for &z in &depths {
                let bytes = plane_bytes(places.iter().copied().filter(|place| place.z == z), size, [1, 1], cell);
                traffic.halo += (bytes - own).max(0.0);
            }
            traffic.own += own;
            traffic.ends += (depths.len() - 1) as f64 * own;
            planes += depths.len() as f64 * cell;
        }
        for update in stage.updates() {
            iteration += Operations::store(cell_bytes(update.version));
            traffic.stored += f64::from(threads) * cell_bytes(update.version);
            planes += cell_bytes(update.version);
        }
        let batch = if stage.reductions().is_empty() { 1 } else { partials::batch(&graph.nodes, stage) };
        let reducing = match short_sums {
            Some(_) => Reducing::of_short_sums(&graph.nodes, stage),
            None => Reducing::new(&graph.nodes, std::slice::from_ref(stage), batch),
        };
        iteration += reducing.terms;
        traffic.cached = traffic.own + traffic.halo + traffic.ends;
        traffic.ends_distance = planes * (1..stage.rank()).map(|axis| region.length(axis) as f64).product::<f64>();

        // A thread of a reduction strides over many cells.
        let cells = region.count() as f64;
        let iterations = match short_sums {
            _ if stage.reductions().is_empty() => 1.0,
            Some(terms) => terms as f64,
            None => (cells / Teams::threads(region.count(), batch) as f64).max(1.0),
        };
        traffic.ends *= iterations;
        let profile = Profile {
            kind: Kind::Plain,
            // Mostly another kernel carries a scalar stage.
            launches: f64::from(!graph.is_scalar(stage)),
            blocks: (cells / f64::from(threads) / iterations).ceil(),
            threads,
            resident: 1,
            unroll: 1.0,
            access_bytes: stage.updates().iter().map(|update| cell_bytes(update.version)).fold(4.0, f64::max),
            rule_words,
            awaited_grids: reads.len() as f64,
            iterations,
            iteration,
            start: reducing.merges,
            peak_words: peak_words as f64 + reducing.words,
            traffic,
            ..Profile::default()
        };
        if short_sums.is_some() { profile.in_batches(iterations.min(batch as f64)) } else { profile }
    }

    /// The same stage on the `boxes` of a boundary region.
    pub(crate) fn boundary(graph: &Frozen, uniforms: &Uniforms, stage: &Stage, boxes: &Boxes) -> Profile {
        let (profile, last) = (Profile::plain(graph, uniforms, stage, Plain::USUAL, false), stage.rank() - 1);
        let boxes = boxes.within(&uniforms.region(stage)).apart(usize::MAX);
        let rows = |cells: &Cells| (cells.count() / cells.length(last)) as f64;
        let cells: f64 =
            boxes.iter().map(|cells| cells.count() as f64 + rows(cells) * ROW_BYTES / profile.access_bytes).sum();
        let launches = QUEUED_LAUNCH * boxes.len().div_ceil(box_count(stage.rank())) as f64;
        Profile { launches, blocks: (cells / f64::from(profile.threads)).ceil(), ..profile }
    }
}
