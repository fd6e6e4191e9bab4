//! A queue of its own for messages.

use super::{BLOCKING, Buffer, NO_EVENT, NO_WAIT_LIST, OpenCl};
use crate::backend::Failure;
use crate::backend::ferry::{Ferry, host_memory};
use crate::engine::Engine;
use crate::memory;
use ocl::core::{self, CommandQueue};
use std::ops::Range;

pub(super) struct OpenClFerry {
    host: Vec<u8>,
    queue: CommandQueue,
}

impl OpenClFerry {
    pub fn new(opencl: &OpenCl, bytes: usize) -> Result<OpenClFerry, Failure> {
        let queue = core::create_command_queue(&opencl.context, opencl.device.id, None)?;
        Ok(OpenClFerry { host: host_memory(bytes)?, queue })
    }
}

impl Ferry for OpenClFerry {
    fn host(&mut self) -> &mut [u8] {
        &mut self.host
    }

    fn download(&mut self, _: &dyn Engine, from: &memory::Buffer, to: Range<usize>) -> Result<(), Failure> {
        let (from, to) = (&from.get::<Buffer>().memory, &mut self.host[to]);
        // SAFETY: the driver checks the buffer's bounds, and the call blocks.
        Ok(unsafe { core::enqueue_read_buffer(&self.queue, from, BLOCKING, 0, to, NO_WAIT_LIST, NO_EVENT) }?)
    }

    fn upload(&mut self, _: &dyn Engine, from: Range<usize>, to: &mut memory::Buffer) -> Result<(), Failure> {
        let (from, to) = (&self.host[from], &to.get::<Buffer>().memory);
        // SAFETY: the driver checks the buffer's bounds, and the call blocks.
        unsafe { core::enqueue_write_buffer(&self.queue, to, BLOCKING, 0, from, NO_WAIT_LIST, NO_EVENT) }?;
        // A blocking write may return once it has taken the host's bytes, which only its own queue is sure to see.
        Ok(core::finish(&self.queue)?)
    }
}
