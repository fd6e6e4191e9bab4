//! Buffers in the host's memory, for the engines that run there.

use super::{Allocation, Engine, Grids};
use crate::backend::{Failure, Rows};
use crate::device::Report;
use crate::error::Result;
use crate::memory::Buffer;
use crate::segment::Segment;
use std::ops::Range;
use std::time::Duration;
use stencil_compiler::call::Call;

const CACHE_LINE: usize = 64;

/// Bytes that start on a cache line.
struct Aligned {
    // The allocator zeroes plain bytes lazily, page by page, but an over-aligned type all at once.
    bytes: Box<[u8]>,
    used: Range<usize>,
}

impl Buffer {
    /// The contents of a buffer of a [`HostEngine`].
    pub(super) fn bytes(&self) -> &[u8] {
        let Aligned { bytes, used } = self.get();
        &bytes[used.clone()]
    }

    /// Like [`Buffer::bytes`].
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        let Aligned { bytes, used } = self.get_mut();
        &mut bytes[used.clone()]
    }
}

/// An engine whose buffers are in the host's memory, and which compiles nothing.
pub(super) trait HostEngine: Send + Sync {
    fn name(&self) -> &str;

    /// Like [`Engine::run`]; gives the plan.
    fn run(&self, segment: &Segment, call: &Call, grids: &mut Grids<'_>) -> Result<String>;
}

impl<H: HostEngine> Engine for H {
    fn name(&self) -> &str {
        HostEngine::name(self)
    }

    fn allocate(&self, size: usize) -> Result<Allocation, Failure> {
        let bytes: Box<[u8]> = bytemuck::try_zeroed_slice_box(size + CACHE_LINE).map_err(|()| Failure::OutOfMemory)?;
        let start = bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        Ok(Box::new(Aligned { bytes, used: start..start + size }))
    }

    fn upload(&self, from: &[u8], to: &mut Buffer, rows: Rows) -> Result<(), Failure> {
        for (row, cells) in to.bytes_mut()[rows.offset..].chunks_mut(rows.pitch).zip(from.chunks(rows.width)) {
            row[..rows.width].copy_from_slice(cells);
        }
        Ok(())
    }

    fn download(&self, from: &Buffer, rows: Rows, to: &mut [u8]) -> Result<(), Failure> {
        for (row, cells) in from.bytes()[rows.offset..].chunks(rows.pitch).zip(to.chunks_mut(rows.width)) {
            cells.copy_from_slice(&row[..rows.width]);
        }
        Ok(())
    }

    fn copy(&self, from: &Buffer, to: &mut Buffer) -> Result<(), Failure> {
        to.bytes_mut().copy_from_slice(from.bytes());
        Ok(())
    }

    fn run(&self, segment: &'static Segment, call: &Call, grids: &mut Grids<'_>) -> Result<Report> {
        Ok(Report { plan: HostEngine::run(self, segment, call, grids)?, compile_time: Duration::ZERO })
    }
}
