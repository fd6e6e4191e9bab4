//! Carries messages between a device and the host while the device computes.

use super::link::Link;
use crate::error::Failure;
use crate::execute::engine::Engine;
use crate::execute::memory::Buffer;
use crate::transfer::{Rows, Staging};

/// Holds the messages that are sent, and after them those that are received.
pub(super) enum StagingBuffer {
    Staged(Box<dyn Staging>),
    /// For the engine's ordinary copies.
    Plain(Vec<u8>),
}

impl StagingBuffer {
    pub fn new(engine: &dyn Engine, bytes: usize) -> Result<StagingBuffer, Failure> {
        let plain = || bytemuck::try_zeroed_vec(bytes).map(StagingBuffer::Plain).map_err(|()| Failure::OutOfMemory);
        engine.staging(bytes)?.map_or_else(plain, |staging| Ok(StagingBuffer::Staged(staging)))
    }

    /// Replaces the messages to send, in `buffer`, by those received. Each has the other rank and its length. They go
    /// even if the device fails.
    pub fn carry(
        &mut self,
        engine: &dyn Engine,
        buffer: &mut Buffer,
        link: &Link,
        messages: [&[(usize, usize)]; 2],
    ) -> Result<(), Failure> {
        let [sent, received] = messages.map(|list| list.iter().map(|&(_, bytes)| bytes).sum::<usize>());
        let fetched = match self {
            _ if sent == 0 => Ok(()),
            StagingBuffer::Staged(staging) => staging.download(buffer.allocation(), 0..sent),
            StagingBuffer::Plain(host) => engine.download(buffer, Rows::first_bytes(sent), &mut host[..sent]),
        };
        let mut rest = match self {
            StagingBuffer::Staged(staging) => staging.host(),
            StagingBuffer::Plain(host) => &mut host[..],
        };
        let mut next = |&(rank, bytes): &(usize, usize)| (rank, rest.split_off_mut(..bytes).expect("there is room"));
        let sends = messages[0].iter().map(&mut next).map(|(rank, bytes)| (rank, &*bytes)).collect();
        link.exchange(sends, messages[1].iter().map(next).collect());
        match self {
            _ if received == 0 || fetched.is_err() => fetched,
            StagingBuffer::Staged(staging) => staging.upload(sent..sent + received, buffer.allocation()),
            StagingBuffer::Plain(host) => engine.upload(&host[sent..][..received], buffer, Rows::first_bytes(received)),
        }
    }
}
