//! A queue of its own for the copies of a staging buffer.

use super::{BLOCKING, Buffer, NO_EVENT, NO_WAIT_LIST, OpenCl};
use crate::error::Failure;
use crate::transfer::Staging;
use ocl::core::{self, CommandQueue};
use std::any::Any;
use std::ops::Range;

pub(super) struct OpenClStaging {
    host: Vec<u8>,
    queue: CommandQueue,
}

impl OpenClStaging {
    pub fn new(opencl: &OpenCl, bytes: usize) -> Result<OpenClStaging, Failure> {
        let queue = core::create_command_queue(&opencl.context, opencl.device.id, None)?;
        Ok(OpenClStaging { host: bytemuck::try_zeroed_vec(bytes).map_err(|()| Failure::OutOfMemory)?, queue })
    }
}

impl Staging for OpenClStaging {
    fn host(&mut self) -> &mut [u8] {
        &mut self.host
    }

    fn download(&mut self, from: &dyn Any, to: Range<usize>) -> Result<(), Failure> {
        let (from, to) = (&from.downcast_ref::<Buffer>().expect("it is of this device").memory, &mut self.host[to]);
        // SAFETY: the driver checks the buffer's bounds, and the call blocks.
        Ok(unsafe { core::enqueue_read_buffer(&self.queue, from, BLOCKING, 0, to, NO_WAIT_LIST, NO_EVENT) }?)
    }

    fn upload(&mut self, from: Range<usize>, to: &dyn Any) -> Result<(), Failure> {
        let (from, to) = (&self.host[from], &to.downcast_ref::<Buffer>().expect("it is of this device").memory);
        // SAFETY: the driver checks the buffer's bounds, and the call blocks.
        unsafe { core::enqueue_write_buffer(&self.queue, to, BLOCKING, 0, from, NO_WAIT_LIST, NO_EVENT) }?;
        // A blocking write may return once it has taken the host's bytes, which only its own queue is sure to see.
        Ok(core::finish(&self.queue)?)
    }
}
