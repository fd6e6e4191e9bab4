//! Runs plans on copies of a call's grids.

use crate::backend::Backend;
use crate::error::{Error, Failure, Result};
use crate::execute::boxes;
use crate::execute::gpu::batch::LaunchBatch;
use crate::execute::gpu::compiled::{CompiledPlan, Task};
use crate::execute::gpu::resources::Resources;
use crate::execute::grids::Grids;
use crate::execute::memory::Buffer;
use crate::report::Execution;
use std::sync::Arc;
use std::time::Instant;
use stencil_ir::{Layout, Type};

/// A plan is timed for about this long, so many times.
const TIMING_SECONDS: f64 = 5e-3;
const TIMINGS: usize = 3;
/// The most steps of a plan with a sweep that are run.
const SWEPT_STEPS: u64 = 128;
/// The most time tiles that are run of one that is faster when it is repeated.
const REPEATED_TIME_TILES: u64 = 8;
/// The bytes that are fetched from the device at once.
const DOWNLOAD_BYTES: usize = 32 << 20;

pub(in crate::execute::gpu) struct Bench<'a, 'g, B: Backend> {
    pub task: &'a Task<'a, B>,
    pub resources: &'a Resources<B>,
    /// The user's. They are only ever read.
    pub grids: &'a Grids<'g>,
}

impl<B: Backend> Bench<'_, '_, B> {
    /// Runs the call's first `time_tiles` on `copies`, in timed series. `repeats` is given the seconds of one run in
    /// each series so far, and tells how many runs the next has; zero stops it.
    fn run(
        &self,
        (compiled, time_tiles): (&Arc<CompiledPlan<B>>, u64),
        copies: &mut [Option<Buffer>],
        mut repeats: impl FnMut(&[f64]) -> u64,
    ) -> Result<Vec<f64>> {
        let Task { backend, call, .. } = *self.task;
        let batch = LaunchBatch { compiled: compiled.clone(), time_tiles };
        let (mut grids, mut temporaries) = (self.grids.with_copies(copies), Vec::new());
        let mut batch = batch.assign(call, &mut temporaries);
        let ready = batch.ready(self.resources, call, &mut call.steps.start.clone());
        let mut ready = ready.map_err(|failure| grids.error(failure))?;
        let mut buffers = grids.time_loop(&temporaries)?;
        let mut seconds = Vec::new();
        while let count @ 1.. = repeats(&seconds) {
            let start = Instant::now();
            let queued = (0..count)
                .try_for_each(|_| ready.queue(&mut buffers, &mut call.steps.start.clone(), &mut Execution::default()));
            backend.finish().and(queued).map_err(|failure| self.grids.error(failure))?;
            seconds.push(start.elapsed().as_secs_f64() / count as f64);
        }
        Ok(seconds)
    }

    /// The steps to time: one time tile; several, if one alone is slower; or enough to fill the tiles of a sweep.
    pub fn steps(&self, compiled: &CompiledPlan<B>) -> u64 {
        let (all, depth) = (self.task.call.step_count(), compiled.depth());
        match compiled.kernels.time_tile.is_faster_repeated() {
            _ if compiled.kernels.has_sweep() => all.min(SWEPT_STEPS),
            true => depth * (all / depth).clamp(1, REPEATED_TIME_TILES),
            false => depth,
        }
    }

    /// The median seconds of a time step; `None` if memory is too short for this plan.
    pub fn step_seconds(&self, compiled: &Arc<CompiledPlan<B>>, copies: &mut [Option<Buffer>]) -> Result<Option<f64>> {
        let steps = self.steps(compiled);
        let repeats = |seconds: &[f64]| match seconds {
            [] => 1,
            [.., last] if seconds.len() <= TIMINGS => (TIMING_SECONDS / last).clamp(1.0, 1000.0) as u64,
            _ => 0,
        };
        let mut seconds = match self.run((compiled, steps / compiled.depth()), copies, repeats) {
            Err(Error::OutOfMemory(_)) => return Ok(None),
            outcome => outcome?.split_off(1),
        };
        seconds.sort_by(f64::total_cmp);
        Ok(Some(seconds[TIMINGS / 2] / steps as f64))
    }

    /// A hash of the grids after the call's first `steps`, with all NaNs alike.
    pub fn digest(&self, compiled: &Arc<CompiledPlan<B>>, steps: u64) -> Result<blake3::Hash> {
        // A temporary buffer of an earlier run would hold the right bits where a kernel writes nothing.
        self.grids.free_temporaries();
        let mut copies = self.grids.copies()?;
        self.run((compiled, steps / compiled.depth()), &mut copies, |seconds| seconds.is_empty().into())?;
        let mut hasher = blake3::Hasher::new();
        for ((copy, layout), grid) in copies.iter().zip(&self.task.call.layouts).zip(&self.task.artifact.frozen.grids) {
            if let Some(copy) = copy.as_ref().filter(|_| !grid.is_scratch) {
                self.hash(copy, layout, &mut hasher).map_err(|failure| self.grids.error(failure))?;
            }
        }
        Ok(hasher.finalize())
    }

    fn hash(&self, buffer: &Buffer, layout: &Layout, hasher: &mut blake3::Hasher) -> Result<(), Failure> {
        let size = layout.ty().size();
        for chunk in layout.cells().chunks(DOWNLOAD_BYTES / size) {
            let mut words = vec![0_u64; (chunk.count() * size).div_ceil(8)];
            for (rows, bytes) in boxes::transfers(layout, &chunk) {
                self.task.backend.download(buffer.get(), rows, &mut bytemuck::cast_slice_mut(&mut words)[bytes])?;
            }
            // A NaN may have any sign and payload.
            match layout.ty() {
                Type::F32 => unify_nans::<f32>(&mut words),
                Type::F64 => unify_nans::<f64>(&mut words),
                _ => {}
            }
            hasher.update(bytemuck::cast_slice(&words));
        }
        Ok(())
    }
}

fn unify_nans<T: bytemuck::Pod + num_traits::Float>(words: &mut [u64]) {
    bytemuck::cast_slice_mut::<u64, T>(words).iter_mut().filter(|cell| cell.is_nan()).for_each(|cell| *cell = T::nan());
}
