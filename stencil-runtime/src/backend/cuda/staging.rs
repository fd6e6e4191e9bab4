//! A stream of its own, and page-locked memory, which the bus copies four times as fast.

use super::driver::{InContext, check};
use super::{Buffer, Cuda};
use crate::error::Failure;
use crate::transfer::Staging;
use cust::context::{Context, CurrentContext};
use cust::memory::LockedBuffer;
use cust::stream::{Stream, StreamFlags};
use cust::sys;
use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

pub(super) struct CudaStaging {
    host: LockedBuffer<u8>,
    stream: InContext<Stream>,
    context: Arc<Context>,
}

impl CudaStaging {
    pub fn new(cuda: &Cuda, bytes: usize) -> Result<CudaStaging, Failure> {
        cuda.queue.enter()?;
        let stream = InContext::new(Stream::new(StreamFlags::DEFAULT, None)?, &cuda.context);
        Ok(CudaStaging { host: LockedBuffer::new(&0, bytes)?, stream, context: cuda.context.clone() })
    }

    /// Has `queue` start a copy between `host` and the start of `buffer`, and waits for it.
    fn copy(
        &mut self,
        buffer: &Buffer,
        host: Range<usize>,
        queue: impl FnOnce(sys::CUdeviceptr, &mut [u8], sys::CUstream) -> sys::CUresult,
    ) -> Result<(), Failure> {
        assert!(host.len() <= buffer.0.len(), "a copy fits its buffer");
        CurrentContext::set_current(&*self.context)?;
        let queued = queue(buffer.address(0), &mut self.host[host], self.stream.as_inner());
        let finished = self.stream.synchronize();
        check("a copy between host and GPU", queued).and(Ok(finished?))
    }
}

impl Drop for CudaStaging {
    fn drop(&mut self) {
        let _ = CurrentContext::set_current(&*self.context);
    }
}

impl Staging for CudaStaging {
    fn host(&mut self) -> &mut [u8] {
        &mut self.host
    }

    fn download(&mut self, from: &dyn Any, to: Range<usize>) -> Result<(), Failure> {
        self.copy(from.downcast_ref::<Buffer>().expect("it is of this device"), to, |from, to, stream| {
            // SAFETY: `copy` checked both sides' bounds, and waits.
            unsafe { sys::cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from, to.len(), stream) }
        })
    }

    fn upload(&mut self, from: Range<usize>, to: &dyn Any) -> Result<(), Failure> {
        self.copy(to.downcast_ref::<Buffer>().expect("it is of this device"), from, |to, from, stream| {
            // SAFETY: `copy` checked both sides' bounds, and waits.
            unsafe { sys::cuMemcpyHtoDAsync_v2(to, from.as_ptr().cast(), from.len(), stream) }
        })
    }
}
