//! Devices that run kernels. A back end knows nothing of stencils.

#[cfg(feature = "kernels")]
pub(crate) mod cache;
#[cfg(all(test, any(feature = "cuda", feature = "opencl")))]
mod contract;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
#[cfg(feature = "kernels")]
pub(crate) mod emulator;
#[cfg(feature = "mpi")]
pub(crate) mod ferry;
#[cfg(feature = "opencl")]
pub(crate) mod opencl;
#[cfg(any(feature = "cuda", feature = "opencl"))]
mod transfer;

use stencil_compiler::kernel::{Limits, Module};
use stencil_compiler::number::Value;

/// Why a back end could not do what it was asked.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("out of memory")]
    OutOfMemory,
    /// The driver's or the compiler's own words.
    #[error("{0}")]
    Other(String),
}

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

/// What a compiled kernel uses, as far as the device tells.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Usage {
    /// Registers of 32 bits for each item. Of the OpenCL drivers, only NVIDIA's tells.
    pub registers: Option<u32>,
    /// Bytes for each item that did not fit in registers.
    pub spilled_bytes: u32,
    /// The largest group that it can be launched with.
    pub max_group_size: u32,
}

pub(crate) enum Argument<'a, B> {
    Buffer(&'a B),
    /// Never a `bool`.
    Number(Value),
    /// The bytes of local memory that each group gets; not zero.
    Local(usize),
}

/// The size of a launch, along x, y and z. Nothing is zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Launch {
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
}

/// One device. Its work happens in the order in which it is asked for, from whichever thread.
pub(crate) trait Backend: Send + Sync + 'static {
    type Buffer: Send + Sync + 'static;
    type Kernel: Send + Sync + 'static;

    /// Whether it runs a module's IR, and not its source.
    const RUNS_IR: bool = false;

    /// The product name, such as `NVIDIA H100`.
    fn name(&self) -> &str;

    /// Tells this kind of device, with its driver and compiler, from all others: for keys of the [`cache`].
    fn identity(&self) -> String;

    fn limits(&self) -> &Limits;

    /// A buffer of zeros, really backed by memory; `bytes` is a positive multiple of 128.
    fn allocate(&self, bytes: usize) -> Result<Self::Buffer, Failure>;

    fn upload(&self, from: &[u8], to: &Self::Buffer, rows: Rows) -> Result<(), Failure>;

    fn download(&self, from: &Self::Buffer, rows: Rows, to: &mut [u8]) -> Result<(), Failure>;

    /// Copies all of a buffer to another of its size.
    fn copy(&self, from: &Self::Buffer, to: &Self::Buffer) -> Result<(), Failure>;

    /// A ferry that holds so many bytes on the host.
    #[cfg(feature = "mpi")]
    fn ferry(&self, bytes: usize) -> Result<Box<dyn ferry::Ferry>, Failure> {
        ferry::plain(bytes)
    }

    /// The kernels of `module`, in order.
    fn compile(&self, module: &Module) -> Result<Vec<(Self::Kernel, Usage)>, Failure>;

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

    /// Waits for all queued work.
    fn finish(&self) -> Result<(), Failure>;
}
