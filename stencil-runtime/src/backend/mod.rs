//! Devices that run kernels. A back end knows nothing of stencils.

pub(crate) mod cache;
#[cfg(all(test, any(feature = "cuda", feature = "opencl")))]
mod contract;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
#[cfg(feature = "testing")]
pub(crate) mod emulator;
#[cfg(feature = "opencl")]
pub(crate) mod opencl;
#[cfg(any(feature = "cuda", feature = "opencl"))]
mod transfer;

use crate::error::Failure;
use crate::transfer::{Rows, Staging};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use stencil_compiler::gpu::kernel::{Limits, Module};
use stencil_ir::Value;

/// What a compiled kernel uses, as far as the device tells.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Usage {
    /// Registers of 32 bits for each thread. Of the OpenCL drivers, only NVIDIA's tells.
    pub registers: Option<u32>,
    /// Bytes for each thread that did not fit in registers.
    pub spilled_bytes: u32,
    /// The largest block that it can be launched with.
    pub max_block_size: u32,
}

/// How hard a compiler optimises. No result depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Effort {
    /// For kernels that a call waits for, and that serve only until others are ready.
    Quick,
    Full,
}

pub(crate) enum Argument<'a, B> {
    Buffer(&'a B),
    /// Never a `bool`.
    Number(Value),
    /// The bytes of shared memory that each block gets; not zero.
    Shared(usize),
}

/// A buffer, and the offset of a byte in it.
pub(crate) type At<'a, B> = (&'a B, usize);

/// The size of a launch, along x, y and z. Nothing is zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Launch {
    pub blocks: [u32; 3],
    pub block_size: [u32; 3],
}

/// How often the host has waited for a device: for its queued work, or for a transfer.
#[derive(Default)]
pub(crate) struct Waits(AtomicU64);

impl Waits {
    fn add(&self) {
        self.0.fetch_add(u64::from(!crate::background::is_this_thread()), Relaxed);
    }

    #[cfg(feature = "testing")]
    pub fn count(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// The time by a device's clock at which the work before it has ended.
pub(crate) trait Timestamp: Send + Sync + 'static {
    /// It does not wait: `None` if the device has not got there, or cannot tell.
    fn since(&self, earlier: &Self) -> Option<Duration>;
}

/// One device. Its work happens in the order in which it is asked for, from whichever thread.
pub(crate) trait Backend: Send + Sync + 'static {
    type Buffer: Send + Sync + 'static;
    type Kernel: Send + Sync + 'static;
    type Timestamp: Timestamp;

    /// Whether it runs a module's IR, and not its source.
    const RUNS_IR: bool = false;

    /// About how long a launch takes the host while other threads compile.
    const CONTENDED_LAUNCH_SECONDS: f64 = 2e-6;

    /// The product name, such as `NVIDIA H100`.
    fn name(&self) -> &str;

    /// Tells this kind of device, with its driver and compiler, from all others: for keys of the [`cache`].
    fn identity(&self) -> String;

    fn limits(&self) -> &Limits;

    #[cfg(feature = "testing")]
    fn waits(&self) -> &Waits;

    /// A buffer of zeros, really backed by memory; `bytes` is a positive multiple of 128.
    fn allocate(&self, bytes: usize) -> Result<Self::Buffer, Failure>;

    /// Queues the setting of all of a buffer to zero.
    fn clear(&self, buffer: &Self::Buffer) -> Result<(), Failure>;

    fn upload(&self, from: &[u8], to: &Self::Buffer, rows: Rows) -> Result<(), Failure>;

    /// Queues the upload of some bytes to the start of a buffer, and does not wait for it.
    fn send(&self, from: &[u8], to: &Self::Buffer) -> Result<(), Failure>;

    fn download(&self, from: &Self::Buffer, rows: Rows, to: &mut [u8]) -> Result<(), Failure>;

    /// Queues a copy of `bytes` from one buffer to another. They are inside both.
    fn copy(&self, from: At<'_, Self::Buffer>, to: At<'_, Self::Buffer>, bytes: usize) -> Result<(), Failure>;

    /// A staging buffer of so many bytes, if its copies are any better than the ordinary ones.
    fn staging(&self, _bytes: usize) -> Result<Option<Box<dyn Staging>>, Failure> {
        Ok(None)
    }

    /// The kernels of `module`, in order. The same bits need IEEE division, roots and subnormals, and no contraction.
    fn compile(&self, module: &Module) -> Result<Vec<(Self::Kernel, Usage)>, Failure>;

    /// The same, if its compiler can be told how hard to try.
    fn compile_with(&self, module: &Module, _effort: Effort) -> Result<Vec<(Self::Kernel, Usage)>, Failure> {
        self.compile(module)
    }

    /// Queues a kernel.
    ///
    /// # Safety
    /// The arguments are those of the kernel's signature, and keep its accesses inside the buffers.
    unsafe fn launch(
        &self,
        kernel: &Self::Kernel,
        size: Launch,
        arguments: &[Argument<'_, Self::Buffer>],
    ) -> Result<(), Failure>;

    /// The same, but it may be held back until [`Backend::submit`] or any other work, to go to the device with others.
    ///
    /// # Safety
    /// As for [`Backend::launch`].
    unsafe fn launch_soon<'a>(
        &self,
        kernel: &Self::Kernel,
        size: Launch,
        arguments: impl Iterator<Item = Argument<'a, Self::Buffer>>,
    ) -> Result<(), Failure> {
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.launch(kernel, size, &Vec::from_iter(arguments)) }
    }

    /// Queues a reading of its clock.
    fn timestamp(&self) -> Result<Self::Timestamp, Failure>;

    /// Has the device begin all queued work.
    fn submit(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// Waits for all queued work.
    fn finish(&self) -> Result<(), Failure>;
}
