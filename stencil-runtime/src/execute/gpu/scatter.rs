//! The lists by which kernels spread points. They take longer to make than to use, so they are kept with the points.

use super::workspace::{Pool, Workspace};
use crate::backend::Backend;
use crate::error::Failure;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use stencil_compiler::gpu::schedule::Placement;
use stencil_ir::{Call, Graph, Uniforms, Value};

/// Enough for a source on each field of a staggered scheme in three dimensions.
const MOST_LISTS_OF_A_SET: usize = 12;

/// The sets of points on a device, by their serial numbers.
pub(super) struct PointSets<B: Backend>(Mutex<HashMap<i64, Arc<PointSet<B>>>>);

impl<B: Backend> Default for PointSets<B> {
    fn default() -> Self {
        PointSets(Mutex::default())
    }
}

struct PointSet<B: Backend> {
    /// One point's after another's.
    coordinates: Vec<f64>,
    count: usize,
    /// The oldest first.
    kept: Mutex<VecDeque<Kept<B>>>,
}

struct Kept<B: Backend> {
    placement: Placement,
    /// Of the lists. Placements that differ often have the same, and then share a buffer.
    digest: blake3::Hash,
    buffer: Arc<B::Buffer>,
}

/// The lists of one stage during a call.
enum Lists<'a, B: Backend> {
    Fixed(Arc<B::Buffer>),
    /// Made again at each step, because the shift or the region follows the counter.
    Moving(Arc<PointSet<B>>, Workspace<'a, B>),
}

/// The lists of each scatter of a graph, by the position of its stage.
pub(super) struct Scatters<'a, B: Backend>(BTreeMap<usize, Lists<'a, B>>);

impl<B: Backend> PointSets<B> {
    pub fn insert(&self, serial: i64, coordinates: Vec<f64>, rank: usize) {
        let set = PointSet { count: coordinates.len() / rank, coordinates, kept: Mutex::default() };
        self.0.lock().unwrap().insert(serial, set.into());
    }

    pub fn remove(&self, serial: i64) {
        self.0.lock().unwrap().remove(&serial);
    }

    /// Takes the memory for the lists of `graph`, and makes those that are the same at every step.
    pub fn ready<'a>(
        &self,
        (backend, pool): (&'a B, &'a Pool<B>),
        graph: &Graph,
        call: &Call,
    ) -> Result<Scatters<'a, B>, Failure> {
        let (mut all, mut uniforms) = (BTreeMap::new(), None);
        for (position, stage) in graph.stages.iter().enumerate().filter(|(_, stage)| stage.scatter().is_some()) {
            let uniforms = uniforms.get_or_insert_with(|| Uniforms::new(graph, call));
            let mut placement_at = |counter| {
                uniforms.go_to(counter);
                Placement::of(graph, stage, uniforms).expect("the stage is a scatter")
            };
            let first = placement_at(call.steps.start);
            let set = self.0.lock().unwrap().get(&first.set).cloned();
            let set = set.ok_or_else(|| Failure::Other("the points are not of this device".to_owned()))?;
            let lists = if Placement::moves(graph, stage) {
                let steps = call.steps.clone().take(if stage.region_moves(&graph.nodes) { usize::MAX } else { 1 });
                let sizes = steps.map(|counter| placement_at(counter).most_numbers(set.count) * size_of::<i64>());
                let workspace = pool.borrow(backend, sizes.max().as_slice())?;
                Lists::Moving(set, workspace)
            } else {
                Lists::Fixed(set.lists(backend, first)?)
            };
            all.insert(position, lists);
        }
        Ok(Scatters(all))
    }
}

impl<B: Backend> PointSet<B> {
    fn lists(&self, backend: &B, placement: Placement) -> Result<Arc<B::Buffer>, Failure> {
        let mut kept = self.kept.lock().unwrap();
        if let Some(known) = kept.iter().find(|known| known.placement == placement) {
            return Ok(known.buffer.clone());
        }
        let lists = placement.lists(&self.coordinates);
        let bytes: &[u8] = bytemuck::cast_slice(&lists);
        let digest = blake3::hash(bytes);
        let buffer = match kept.iter().find(|known| known.digest == digest) {
            Some(known) => known.buffer.clone(),
            None => {
                let allocate = || backend.allocate(bytes.len().next_multiple_of(128));
                let buffer = allocate().or_else(|_| {
                    kept.clear();
                    allocate()
                })?;
                backend.send(bytes, &buffer)?;
                Arc::new(buffer)
            }
        };
        if kept.len() == MOST_LISTS_OF_A_SET {
            kept.pop_front();
        }
        kept.push_back(Kept { placement, digest, buffer: buffer.clone() });
        Ok(buffer)
    }
}

impl<B: Backend> Scatters<'_, B> {
    /// Whether any lists follow the counter.
    pub fn move_with_time(&self) -> bool {
        self.0.values().any(|lists| matches!(lists, Lists::Moving(..)))
    }

    /// Brings the lists to the step of `uniforms`. They are uploaded only if they have changed, which those of a few
    /// moving sources seldom do.
    pub fn advance(&mut self, graph: &Graph, uniforms: &Uniforms<'_>) -> Result<(), Failure> {
        for (&position, lists) in &mut self.0 {
            if let Lists::Moving(set, workspace) = lists {
                let placement = Placement::of(graph, &graph.stages[position], uniforms).expect("it is a scatter");
                workspace.set_table(0, placement.lists(&set.coordinates).into_iter().map(Value::I64))?;
            }
        }
        Ok(())
    }

    /// The lists of the stage at `position`.
    pub fn buffer(&self, position: usize) -> &B::Buffer {
        match &self.0[&position] {
            Lists::Fixed(buffer) => buffer,
            Lists::Moving(_, workspace) => workspace.get(0),
        }
    }
}
