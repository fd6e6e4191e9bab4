//! Carries messages between a device and the host while the device computes.

use super::{Failure, Rows};
use crate::engine::Engine;
use crate::memory::Buffer;
use std::ops::Range;

/// Memory of the host, and copies between a part of it and the start of a buffer. They return when they are done, but
/// need not wait for the device's queued work, so none of that may use the buffer.
pub(crate) trait Ferry: Send {
    fn host(&mut self) -> &mut [u8];

    fn download(&mut self, engine: &dyn Engine, from: &Buffer, to: Range<usize>) -> Result<(), Failure>;

    fn upload(&mut self, engine: &dyn Engine, from: Range<usize>, to: &mut Buffer) -> Result<(), Failure>;
}

pub(super) fn host_memory(bytes: usize) -> Result<Vec<u8>, Failure> {
    bytemuck::try_zeroed_vec(bytes).map_err(|()| Failure::OutOfMemory)
}

/// One that uses the engine's ordinary copies.
pub(crate) fn plain(bytes: usize) -> Result<Box<dyn Ferry>, Failure> {
    Ok(Box::new(Plain(host_memory(bytes)?)))
}

struct Plain(Vec<u8>);

impl Ferry for Plain {
    fn host(&mut self) -> &mut [u8] {
        &mut self.0
    }

    fn download(&mut self, engine: &dyn Engine, from: &Buffer, to: Range<usize>) -> Result<(), Failure> {
        engine.download(from, Rows::first_bytes(to.len()), &mut self.0[to])
    }

    fn upload(&mut self, engine: &dyn Engine, from: Range<usize>, to: &mut Buffer) -> Result<(), Failure> {
        engine.upload(&self.0[from.clone()], to, Rows::first_bytes(from.len()))
    }
}
