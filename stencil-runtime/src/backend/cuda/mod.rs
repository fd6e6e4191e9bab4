//! NVIDIA GPUs, through the CUDA driver. All work but the copies of staging buffers goes on one stream.

mod compiler;
mod driver;
mod nvrtc;
mod queue;
mod replay;
mod staging;

use super::Timestamp;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use cust::context::{Context, CurrentContext};
use cust::device::{Device, DeviceAttribute};
use cust::function::FunctionAttribute;
use cust::memory::DeviceBuffer;
use cust::sys::{self, CUmemorytype};
use stencil_compiler::gpu::kernel::{Entry, Limits, Module, ParameterKind, Processor, Target};

use super::cache::{Cache, Key};
use super::transfer::{Chunk, chunks};
use super::{Argument, At, Backend, Effort, Launch, Usage, Waits};
use crate::error::Failure;
use crate::transfer::{Rows, Staging};
#[cfg(any(test, feature = "testing"))]
pub use compiler::compile_cuda;
#[cfg(feature = "testing")]
pub use compiler::cuda_target;
use compiler::{Card, Compiler};
use driver::{InContext, check};
#[cfg(feature = "testing")]
pub use nvrtc::CudaBuild;
use nvrtc::Version;
use queue::{Function, Queue, Word};

/// A kernel that wants more shared memory than this must ask for it.
const DEFAULT_SHARED_BYTES: usize = 48 << 10;

pub(crate) struct Cuda {
    queue: Arc<Queue>,
    context: Arc<Context>,
    name: String,
    limits: Limits,
    waits: Waits,
    compiler: Compiler,
    cache: Cache,
}

pub(crate) struct Buffer(InContext<DeviceBuffer<u8>>, Arc<Queue>);

impl Buffer {
    pub fn settle(&self) -> Result<(), Failure> {
        self.0.settle()
    }

    pub fn address(&self, offset: usize) -> sys::CUdeviceptr {
        self.0.as_device_ptr().as_raw() + offset as u64
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // A launch that is held back may use it. Freeing it then waits for the stream.
        let _ = self.1.enter();
    }
}

type Kernel = Arc<Function>;

impl Cuda {
    /// Opens a GPU, or says why it is missing or why nothing can be compiled for it.
    pub fn open(ordinal: usize) -> Result<Cuda, Failure> {
        Cuda::open_with(ordinal, Compiler::choose)
    }

    /// Opens the first GPU with the PTX of an older `architecture`, and its limits under the oldest driver.
    #[cfg(feature = "testing")]
    pub fn open_as(architecture: u32) -> Result<Cuda, Failure> {
        let output = nvrtc::Output::Ptx(architecture);
        Cuda::open_with(0, |card| {
            let nvrtc = Compiler::choose(Card { architecture, ..card })?.nvrtc;
            Ok(Compiler { nvrtc, output, card: Card { architecture, driver: compiler::OLDEST_CUDA } })
        })
    }

    fn open_with(ordinal: usize, choose: impl FnOnce(Card) -> Result<Compiler, String>) -> Result<Cuda, Failure> {
        let device = find_device(ordinal)?;
        let attribute = |attribute| device.get_attribute(attribute).map(i32::cast_unsigned);
        let architecture = 10 * attribute(DeviceAttribute::ComputeCapabilityMajor)?
            + attribute(DeviceAttribute::ComputeCapabilityMinor)?;
        let compiler = choose(Card { architecture, driver: driver_version()? }).map_err(Failure::Other)?;
        let Target { dialect, parameter_bytes, capabilities } = compiler.target();
        let context = Arc::new(Context::new(device)?);
        CurrentContext::set_current(&*context)?;
        Ok(Cuda {
            queue: Arc::new(Queue::new(&context)?),
            context,
            name: device.name()?,
            limits: Limits {
                dialect,
                is_gpu: true,
                processors: attribute(DeviceAttribute::MultiprocessorCount)?,
                max_block_size: attribute(DeviceAttribute::MaxThreadsPerBlock)?,
                shared_bytes: max_shared_bytes(device)?,
                parameter_bytes,
                processor: Processor {
                    registers: attribute(DeviceAttribute::MaxRegistersPerMultiprocessor)?,
                    threads: attribute(DeviceAttribute::MaxThreadsPerMultiprocessor)?,
                    shared_bytes: attribute(DeviceAttribute::MaxSharedMemoryPerMultiprocessor)? as usize,
                },
                capabilities,
            },
            compiler,
            waits: Waits::default(),
            cache: Cache::of_user(),
        })
    }

    fn load_module(&self, source: &str, effort: Effort) -> Result<cust::module::Module, Failure> {
        let Compiler { nvrtc, output, .. } = self.compiler;
        let key = Key::new(&[source, &nvrtc.options(output, effort).join(" "), &self.identity()]);
        // The driver tells PTX from machine code itself.
        let load = |image: &[u8]| Ok(cust::module::Module::from_cubin(image, &[])?);
        self.cache.load_or_build(key, load, || {
            let image = self.compiler.build(source, effort).map_err(Failure::Other)?.image;
            let module = load(&image).map_err(|failure| match failure {
                Failure::Other(reason) => Failure::Other(format!(
                    "the driver cannot load code for {output} from NVRTC {}: {reason}",
                    nvrtc.version
                )),
                out_of_memory => out_of_memory,
            })?;
            Ok((module, image))
        })
    }

    fn kernel(&self, module: &Arc<InContext<cust::module::Module>>, entry: &Entry) -> Result<(Kernel, Usage), Failure> {
        let Entry { name, shared_bytes, .. } = entry;
        if *shared_bytes > self.limits.shared_bytes {
            let most = self.limits.shared_bytes;
            return Err(Failure::Other(format!("`{name}` needs {shared_bytes} bytes of shared memory, of {most}")));
        }
        let function = module.get_function(name)?;
        let is_dynamic = entry.parameters.iter().any(|parameter| parameter.kind == ParameterKind::SharedMemory);
        let most = if is_dynamic { self.limits.shared_bytes } else { *shared_bytes };
        if most > DEFAULT_SHARED_BYTES {
            let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the function is live.
            let result = unsafe { sys::cuFuncSetAttribute(function.to_raw(), attribute, most as i32) };
            check("cuFuncSetAttribute", result)?;
        }
        let attribute = |attribute| function.get_attribute(attribute).map(i32::cast_unsigned);
        let usage = Usage {
            registers: Some(attribute(FunctionAttribute::NumRegisters)?),
            spilled_bytes: attribute(FunctionAttribute::LocalSizeBytes)?,
            max_block_size: attribute(FunctionAttribute::MaxThreadsPerBlock)?,
        };
        Ok((Arc::new(Function::new(module, function.to_raw(), *shared_bytes as u32)), usage))
    }

    /// Runs `queue` on each chunk of a copy, and waits: even after a failure, the driver must be done with the
    /// host's memory before its borrow ends.
    fn transfer(
        &self,
        mut chunks: impl Iterator<Item = Chunk>,
        mut queue: impl FnMut(Chunk, sys::CUstream) -> sys::CUresult,
    ) -> Result<(), Failure> {
        let stream = self.queue.enter()?;
        let queued = chunks.try_for_each(|chunk| check("a copy between host and GPU", queue(chunk, stream)));
        queued.and(self.finish())
    }
}

fn find_device(ordinal: usize) -> Result<Device, Failure> {
    // SAFETY: it has no preconditions. cust's wrapper would hide newer codes, such as that of the stub library.
    check("starting the NVIDIA driver", unsafe { sys::cuInit(0) })?;
    let count = Device::num_devices()?;
    match u32::try_from(ordinal) {
        Ok(ordinal) if ordinal < count => Ok(Device::get_device(ordinal)?),
        _ => Err(Failure::Other(format!("there is no CUDA device {ordinal}: the driver lists {count}"))),
    }
}

fn driver_version() -> Result<Version, Failure> {
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    check("cuDriverGetVersion", unsafe { sys::cuDriverGetVersion(&mut version) })?;
    Ok(Version(version / 1000, version % 1000 / 10))
}

fn max_shared_bytes(device: Device) -> Result<usize, Failure> {
    let attribute = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
    let mut bytes = 0;
    // SAFETY: the pointer is to a live integer.
    check("cuDeviceGetAttribute", unsafe { sys::cuDeviceGetAttribute(&mut bytes, attribute, device.as_raw()) })?;
    Ok(DEFAULT_SHARED_BYTES.max(bytes as usize))
}

/// A copy of `rows` between packed rows on the host, with no addresses yet.
fn packed_copy(rows: Rows) -> sys::CUDA_MEMCPY2D {
    sys::CUDA_MEMCPY2D {
        srcXInBytes: 0,
        srcY: 0,
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_HOST,
        srcHost: ptr::null(),
        srcDevice: 0,
        srcArray: ptr::null_mut(),
        srcPitch: rows.width,
        dstXInBytes: 0,
        dstY: 0,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_HOST,
        dstHost: ptr::null_mut(),
        dstDevice: 0,
        dstArray: ptr::null_mut(),
        dstPitch: rows.width,
        WidthInBytes: rows.width,
        Height: rows.count,
    }
}

fn word(argument: &Argument<'_, Buffer>) -> Word {
    match *argument {
        Argument::Buffer(buffer) => Word::Plain(buffer.address(0)),
        Argument::Number(value) => Word::Plain(value.bits()),
        Argument::Shared(bytes) => Word::SharedBytes(bytes as u32),
    }
}

pub(crate) struct Event(InContext<cust::event::Event>);

impl Timestamp for Event {
    fn since(&self, earlier: &Event) -> Option<Duration> {
        self.0.make_current().ok()?;
        self.0.elapsed(&earlier.0).ok()
    }
}

impl Backend for Cuda {
    type Buffer = Buffer;
    type Kernel = Kernel;
    type Timestamp = Event;

    fn name(&self) -> &str {
        &self.name
    }

    fn identity(&self) -> String {
        let Cuda { name, limits: Limits { processors, .. }, compiler: Compiler { nvrtc, output, card }, .. } = self;
        format!("{name}, {processors} multiprocessors, CUDA {}, NVRTC {} for {output}", card.driver, nvrtc.version)
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    #[cfg(feature = "testing")]
    fn waits(&self) -> &Waits {
        &self.waits
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer, Failure> {
        self.queue.enter()?;
        // SAFETY: it is cleared below, ahead of any other work on the stream.
        let memory = unsafe { DeviceBuffer::uninitialized(bytes) }?;
        let buffer = Buffer(InContext::new(memory, &self.context), self.queue.clone());
        self.clear(&buffer).map(|()| buffer)
    }

    fn clear(&self, buffer: &Buffer) -> Result<(), Failure> {
        let stream = self.queue.enter()?;
        // SAFETY: the buffer has that many bytes.
        check("cuMemsetD8Async", unsafe { sys::cuMemsetD8Async(buffer.address(0), 0, buffer.0.len(), stream) })
    }

    fn upload(&self, from: &[u8], to: &Buffer, rows: Rows) -> Result<(), Failure> {
        self.transfer(chunks(rows, to.0.len(), from.len())?, |Chunk { rows, host }, stream| {
            let copy = sys::CUDA_MEMCPY2D {
                srcHost: from[host].as_ptr().cast(),
                dstMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
                dstDevice: to.address(rows.offset),
                dstPitch: rows.pitch,
                ..packed_copy(rows)
            };
            // SAFETY: `chunks` checked both sides' bounds, and `transfer` waits for the copy.
            unsafe {
                match rows.count {
                    1 => sys::cuMemcpyHtoDAsync_v2(copy.dstDevice, copy.srcHost, rows.width, stream),
                    _ => sys::cuMemcpy2DAsync_v2(&copy, stream),
                }
            }
        })
    }

    fn send(&self, from: &[u8], to: &Buffer) -> Result<(), Failure> {
        assert!(from.len() <= to.0.len(), "a copy is inside its buffer");
        // The caller's bytes might be in page-locked memory, which the driver would read only later.
        let (stream, pageable) = (self.queue.enter()?, from.to_vec());
        // SAFETY: the buffer has those bytes, and the driver has taken pageable ones when it returns.
        let result = unsafe { sys::cuMemcpyHtoDAsync_v2(to.address(0), pageable.as_ptr().cast(), from.len(), stream) };
        check("a copy between host and GPU", result)
    }

    fn download(&self, from: &Buffer, rows: Rows, to: &mut [u8]) -> Result<(), Failure> {
        self.transfer(chunks(rows, from.0.len(), to.len())?, |Chunk { rows, host }, stream| {
            let copy = sys::CUDA_MEMCPY2D {
                srcMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
                srcDevice: from.address(rows.offset),
                srcPitch: rows.pitch,
                dstHost: to[host].as_mut_ptr().cast(),
                ..packed_copy(rows)
            };
            // SAFETY: `chunks` checked both sides' bounds, and `transfer` waits for the copy.
            unsafe {
                match rows.count {
                    1 => sys::cuMemcpyDtoHAsync_v2(copy.dstHost, copy.srcDevice, rows.width, stream),
                    _ => sys::cuMemcpy2DAsync_v2(&copy, stream),
                }
            }
        })
    }

    fn copy(&self, (from, start): At<Buffer>, (to, place): At<Buffer>, bytes: usize) -> Result<(), Failure> {
        assert!(start + bytes <= from.0.len() && place + bytes <= to.0.len(), "a copy is inside its buffers");
        let stream = self.queue.enter()?;
        // SAFETY: both buffers have those bytes.
        let result = unsafe { sys::cuMemcpyDtoDAsync_v2(to.address(place), from.address(start), bytes, stream) };
        check("cuMemcpyDtoDAsync", result)
    }

    fn staging(&self, bytes: usize) -> Result<Option<Box<dyn Staging>>, Failure> {
        Ok(Some(Box::new(staging::CudaStaging::new(self, bytes)?)))
    }

    fn compile(&self, module: &Module) -> Result<Vec<(Kernel, Usage)>, Failure> {
        self.compile_with(module, Effort::Full)
    }

    fn compile_with(&self, module: &Module, effort: Effort) -> Result<Vec<(Kernel, Usage)>, Failure> {
        CurrentContext::set_current(&*self.context)?;
        let loaded = Arc::new(InContext::new(self.load_module(&module.source, effort)?, &self.context));
        module.entries.iter().map(|entry| self.kernel(&loaded, entry)).collect()
    }

    unsafe fn launch(&self, kernel: &Kernel, size: Launch, arguments: &[Argument<'_, Buffer>]) -> Result<(), Failure> {
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.queue.launch((kernel, size), arguments.iter().map(word), false) }
    }

    unsafe fn launch_soon<'a>(
        &self,
        kernel: &Kernel,
        size: Launch,
        arguments: impl Iterator<Item = Argument<'a, Buffer>>,
    ) -> Result<(), Failure> {
        // SAFETY: the caller vouches for the arguments, and a buffer enters the queue when it is dropped.
        unsafe { self.queue.launch((kernel, size), arguments.map(|argument| word(&argument)), true) }
    }

    fn timestamp(&self) -> Result<Event, Failure> {
        Ok(Event(InContext::new(self.queue.record()?, &self.context)))
    }

    fn submit(&self) -> Result<(), Failure> {
        self.queue.enter().map(drop)
    }

    fn finish(&self) -> Result<(), Failure> {
        self.waits.add();
        let stream = self.queue.enter()?;
        // SAFETY: the stream is live.
        check("the GPU's queued work", unsafe { sys::cuStreamSynchronize(stream) })
    }
}
