//! The ways of bytes between the host and a device's buffers.

use crate::error::Failure;
use std::any::Any;
use std::ops::Range;

/// Equally spaced rows of bytes in a buffer. On the host they lie one after another.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rows {
    /// Where the first row starts.
    pub offset: usize,
    /// The bytes in a row; not zero.
    pub width: usize,
    /// From the start of one row to the start of the next.
    pub pitch: usize,
    /// Not zero.
    pub count: usize,
}

impl Rows {
    /// The start of a buffer, as one row.
    pub fn first_bytes(width: usize) -> Rows {
        Rows { offset: 0, width, pitch: width, count: 1 }
    }

    /// Copies consecutive rows into their places in a buffer on the host.
    pub fn scatter(self, from: &[u8], buffer: &mut [u8]) {
        for (row, cells) in buffer[self.offset..].chunks_mut(self.pitch).zip(from.chunks(self.width)).take(self.count) {
            row[..self.width].copy_from_slice(cells);
        }
    }

    /// The reverse of [`Rows::scatter`].
    pub fn gather(self, buffer: &[u8], to: &mut [u8]) {
        for (row, cells) in buffer[self.offset..].chunks(self.pitch).zip(to.chunks_mut(self.width)).take(self.count) {
            cells.copy_from_slice(&row[..self.width]);
        }
    }
}

/// Memory of the host, and copies between a part of it and the start of one of its device's buffers. They return when
/// they are done, but need not wait for the device's queued work, so none of that may use the buffer.
#[allow(dead_code, reason = "it is offered to layers that a build may leave out")]
pub(crate) trait Staging: Send {
    fn host(&mut self) -> &mut [u8];
    fn download(&mut self, from: &dyn Any, to: Range<usize>) -> Result<(), Failure>;
    fn upload(&mut self, from: Range<usize>, to: &dyn Any) -> Result<(), Failure>;
}
