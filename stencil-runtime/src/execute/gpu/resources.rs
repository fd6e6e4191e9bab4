//! A back end, and what launches on it keep from call to call.

use super::copier::Copier;
use super::scatter::PointSets;
use super::sweep::Sweeps;
use super::workspace::Pool;
use crate::backend::Backend;

pub(super) struct Resources<B: Backend> {
    // Before the back end, so that kernels and buffers are freed while it still exists.
    pub sweeps: Sweeps<B>,
    pub points: PointSets<B>,
    pub pool: Pool<B>,
    /// Buffers that hold zeros whenever a time tile has run, since its kernels clear what they have used.
    pub zeros: Pool<B>,
    pub copier: Copier<B>,
    pub backend: B,
}
