//! OpenCL 1.2 devices. All work but the copies of staging buffers goes on one in-order queue.

pub(crate) mod discover;
mod nvidia;
mod staging;

use super::Timestamp;
use std::ffi::CString;
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use ocl::core::{
    self, ArgVal, CommandQueue, Context, ContextProperties, Event, KernelWorkGroupInfo, KernelWorkGroupInfoResult, Mem,
    MemFlags, Program, ProgramBuildInfo, ProgramInfo, ProgramInfoResult, Status,
};
use stencil_compiler::gpu::kernel::{Capabilities, Dialect, Entry, Limits, Module};
use stencil_ir::Value;

use super::cache::{Cache, Key};
use super::transfer::{Chunk, chunks};
use super::{Argument, At, Backend, Launch, Usage, Waits};
use crate::error::Failure;
use crate::transfer::{Rows, Staging};
use discover::Found;

const NO_WAIT_LIST: Option<&Event> = None;
const NO_EVENT: Option<&mut Event> = None;
const BLOCKING: bool = true;
/// Once queued uploads hold so much of the host's memory, the next waits for them. Each counts as at least a page.
const MOST_SENT_BYTES: usize = 32 << 20;
/// Intel's compiler for CPUs gets some kernels wrong when it makes vectors of their threads. This hint stops it.
const UNVECTORISED: &str = "#define __kernel kernel __attribute__((vec_type_hint(float4)))\n";

pub(crate) struct OpenCl {
    device: &'static Found,
    limits: Limits,
    waits: Waits,
    queue: CommandQueue,
    context: Context,
    cache: Cache,
    /// The bytes of the uploads that may still be queued.
    sent: Mutex<Sent>,
}

#[derive(Default)]
struct Sent {
    parts: Vec<Box<[u8]>>,
    bytes: usize,
}

pub(crate) struct Buffer {
    /// Tells it from all others. A driver may give the handle of one that is gone to another.
    serial: u64,
    memory: Mem,
    bytes: usize,
}

/// Locked because arguments are state of the kernel. Beside it are the bits of each one that has been set.
pub(crate) struct Kernel(Mutex<(core::Kernel, Vec<Option<u64>>)>);

impl From<core::Error> for Failure {
    fn from(error: core::Error) -> Failure {
        match error.api_status() {
            Some(Status::CL_MEM_OBJECT_ALLOCATION_FAILURE | Status::CL_OUT_OF_HOST_MEMORY) => Failure::OutOfMemory,
            // ocl's own message is a banner of ten lines.
            Some(status) => Failure::Other(format!("OpenCL reports {status:?}")),
            None => Failure::Other(error.to_string()),
        }
    }
}

impl OpenCl {
    /// Opens a device, or says why it is missing. The devices of all platforms are counted, GPUs first.
    pub fn open(ordinal: usize) -> Result<OpenCl, Failure> {
        let devices = discover::devices()?;
        let device = devices.get(ordinal).ok_or_else(|| {
            let listed: Vec<_> = devices.iter().enumerate().map(|(n, found)| format!("{n} ({})", found.name)).collect();
            Failure::Other(format!("there is no OpenCL device {ordinal}, only {}", listed.join(", ")))
        })?;
        let properties = ContextProperties::new().platform(device.platform);
        let context = core::create_context(Some(&properties), &[device.id], None, None)?;
        let queue =
            core::create_command_queue(&context, device.id, Some(core::CommandQueueProperties::PROFILING_ENABLE))?;
        Ok(OpenCl {
            device,
            limits: device.limits.clone(),
            waits: Waits::default(),
            queue,
            context,
            sent: Mutex::default(),
            cache: Cache::of_user(),
        })
    }

    /// The device with standard OpenCL C only, as other vendors' have.
    pub fn portable(mut self) -> OpenCl {
        self.limits.dialect = Dialect::OpenCl;
        self
    }

    /// The same, with no more than these `capabilities`. Its compiler is told to do without the others.
    #[cfg(feature = "testing")]
    pub fn with_only(mut self, capabilities: Capabilities) -> OpenCl {
        let own = &mut self.limits.capabilities;
        own.has_f32 &= capabilities.has_f32;
        own.has_subnormals &= capabilities.has_subnormals;
        own.rounds_division &= capabilities.rounds_division;
        own.has_f64 &= capabilities.has_f64;
        self.portable()
    }

    #[cfg(feature = "testing")]
    pub fn taken_for_a_gpu(mut self) -> OpenCl {
        self.limits.is_gpu = true;
        self
    }

    /// The options that choose the compiler's arithmetic.
    fn arithmetic(&self) -> String {
        let Capabilities { has_subnormals, rounds_division, has_f64, .. } = self.limits.capabilities;
        let rounds = rounds_division && self.device.can_round_f32;
        let rounding = if rounds { " -cl-fp32-correctly-rounded-divide-sqrt" } else { "" };
        // So that a device which stands in for one without subnormals really flushes. It would do that to `f64`s too.
        [rounding, if has_subnormals || has_f64 { "" } else { " -cl-denorms-are-zero" }].concat()
    }

    /// The program, and what its compiler said. That is cached too, since a driver says it only once.
    fn load_program(&self, module: &Module) -> Result<(Program, String), Failure> {
        let source = &[if self.device.limits.is_gpu { "" } else { UNVECTORISED }, &module.source].concat();
        let vendors = match self.device.tells_registers {
            true => format!("{} {}", nvidia::VERBOSE, nvidia::register_limit(module, self.limits.processor)),
            false => String::new(),
        };
        // Without `-w`, some compilers print a count of warnings to the user's terminal.
        let options = format!("-cl-std=CL1.2 -w{} {vendors}", self.arithmetic());
        let devices = [self.device.id];
        let build = |program: Program| {
            core::build_program(&program, Some(&devices), &c_string(&options)?, None, None)?;
            Ok::<_, Failure>(program)
        };
        let compile = |source: &str| {
            let program = build(core::create_program_with_source(&self.context, &[c_string(source)?])?)?;
            let log = core::get_program_build_info(&program, self.device.id, ProgramBuildInfo::BuildLog);
            Ok::<_, Failure>((program, log.map(|log| log.to_string().replace('\0', "")).unwrap_or_default()))
        };
        self.cache.load_or_build::<_, Failure>(
            Key::new(&["log and binary", source, &options, &self.identity()]),
            |stored| {
                let mut parts = stored.splitn(2, |&byte| byte == 0);
                let (log, binary) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
                let program = build(core::create_program_with_binary(&self.context, &devices, &[binary])?)?;
                Ok((program, String::from_utf8_lossy(log).into_owned()))
            },
            || {
                let (program, log) = match self.device.tells_registers {
                    true => nvidia::build_with_log(source, compile)?,
                    false => compile(source)?,
                };
                let binary = match core::get_program_info(&program, ProgramInfo::Binaries) {
                    Ok(ProgramInfoResult::Binaries(binaries)) => binaries.concat(),
                    // An empty binary never loads, so the source is compiled again.
                    _ => Vec::new(),
                };
                let stored = [log.as_bytes(), &[0], &binary].concat();
                Ok(((program, log), stored))
            },
        )
    }

    fn kernel(&self, program: &Program, log: &str, entry: &Entry) -> Result<(Kernel, Usage), Failure> {
        let kernel = core::create_kernel(program, &entry.name)?;
        let info = |property| core::get_kernel_work_group_info(&kernel, self.device.id, property);
        let max_block_size = match info(KernelWorkGroupInfo::WorkGroupSize)? {
            KernelWorkGroupInfoResult::WorkGroupSize(size) => size as u32,
            _ => self.device.limits.max_block_size,
        };
        let spilled_bytes = match info(KernelWorkGroupInfo::PrivateMemSize)? {
            // On a CPU, private memory is just the stack.
            KernelWorkGroupInfoResult::PrivateMemSize(bytes) if self.device.limits.is_gpu => bytes as u32,
            _ => 0,
        };
        let told = nvidia::Told::in_log(log, &entry.name);
        // NVIDIA's driver answers 256 for every kernel, but launches any block that has room for its registers.
        let Limits { processor, max_block_size: largest, .. } = self.limits;
        let has_room = |threads: &u32| Some(processor.register_limit(*threads)) >= told.registers;
        let by_registers = (128..=largest).step_by(128).filter(has_room).max().filter(|_| told.registers.is_some());
        let max_block_size = max_block_size.max(by_registers.unwrap_or(0));
        let spilled_bytes = told.stack_bytes.unwrap_or(spilled_bytes);
        Ok((
            Kernel(Mutex::new((kernel, Vec::new()))),
            Usage { registers: told.registers, spilled_bytes, max_block_size },
        ))
    }

    /// Drivers allocate lazily, so a lack of memory shows only once a buffer has been written.
    fn allocate_and_clear(&self, bytes: usize) -> core::Result<Mem> {
        let words = bytes / size_of::<u32>();
        // SAFETY: no host memory is involved, and the buffer is cleared before anything reads it.
        let memory = unsafe { core::create_buffer::<_, u32>(&self.context, MemFlags::READ_WRITE, words, None) }?;
        self.fill(&memory, bytes)?;
        core::finish(&self.queue)?;
        Ok(memory)
    }

    fn fill(&self, memory: &Mem, bytes: usize) -> core::Result<()> {
        const WORDS_PER_FILL: usize = 1 << 28;
        let words = bytes / size_of::<u32>();
        (0..words).step_by(WORDS_PER_FILL).try_for_each(|first| {
            let count = WORDS_PER_FILL.min(words - first);
            core::enqueue_fill_buffer(&self.queue, memory, 0_u32, first, count, NO_WAIT_LIST, NO_EVENT, None)
        })
    }
}

fn c_string(text: &str) -> core::Result<CString> {
    Ok(CString::new(text)?)
}

/// Copies one chunk with ocl's linear or rectangular call, whose arguments are alike in both directions.
macro_rules! copy_chunk {
    ($linear:path, $rect:path, $queue:expr, $memory:expr, $rows:expr, $host:expr) => {{
        let Rows { offset, width, pitch, count } = $rows;
        if count == 1 {
            $linear($queue, $memory, BLOCKING, offset, $host, NO_WAIT_LIST, NO_EVENT)
        } else {
            let (origin, region) = ([offset % pitch, offset / pitch, 0], [width, count, 1]);
            $rect($queue, $memory, BLOCKING, origin, [0; 3], region, pitch, 0, width, 0, $host, NO_WAIT_LIST, NO_EVENT)
        }
    }};
}

impl Timestamp for core::Event {
    fn since(&self, earlier: &core::Event) -> Option<Duration> {
        let nanoseconds = |event| core::get_event_profiling_info(event, core::ProfilingInfo::End).ok()?.time().ok();
        nanoseconds(self)?.checked_sub(nanoseconds(earlier)?).map(Duration::from_nanos)
    }
}

impl Backend for OpenCl {
    type Buffer = Buffer;
    type Kernel = Kernel;
    type Timestamp = core::Event;

    /// With NVIDIA's driver, and four times as long as otherwise.
    const CONTENDED_LAUNCH_SECONDS: f64 = 40e-6;

    fn name(&self) -> &str {
        &self.device.name
    }

    fn identity(&self) -> String {
        let (Found { name, compiler, .. }, limits) = (self.device, &self.limits);
        format!("{name}, {} compute units, {compiler}", limits.processors)
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    #[cfg(feature = "testing")]
    fn waits(&self) -> &Waits {
        &self.waits
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer, Failure> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        if bytes as u64 > self.device.memory_bytes {
            return Err(Failure::OutOfMemory);
        }
        if bytes as u64 > self.device.max_buffer_bytes {
            return Err(Failure::BufferTooLarge(self.device.max_buffer_bytes));
        }
        // So that a failure of earlier work is not taken for a lack of memory.
        self.finish()?;
        match self.allocate_and_clear(bytes) {
            Ok(memory) => Ok(Buffer { serial: MADE.fetch_add(1, Relaxed), memory, bytes }),
            Err(error) if error.api_status() == Some(Status::CL_OUT_OF_RESOURCES) => Err(Failure::OutOfMemory),
            Err(error) => Err(error.into()),
        }
    }

    fn clear(&self, buffer: &Buffer) -> Result<(), Failure> {
        Ok(self.fill(&buffer.memory, buffer.bytes)?)
    }

    fn upload(&self, from: &[u8], to: &Buffer, rows: Rows) -> Result<(), Failure> {
        self.waits.add();
        use core::{enqueue_write_buffer as linear, enqueue_write_buffer_rect as rectangular};
        for Chunk { rows, host } in chunks(rows, to.bytes, from.len())? {
            // SAFETY: `chunks` checked both sides' bounds, and the call blocks.
            unsafe { copy_chunk!(linear, rectangular, &self.queue, &to.memory, rows, &from[host]) }?;
        }
        Ok(())
    }

    fn send(&self, from: &[u8], to: &Buffer) -> Result<(), Failure> {
        if self.sent.lock().unwrap().bytes > MOST_SENT_BYTES {
            self.finish()?;
        }
        let mut sent = self.sent.lock().unwrap();
        sent.bytes += from.len().max(4096);
        let part = sent.parts.push_mut(from.into());
        // SAFETY: the driver checks the buffer's bounds, and the bytes are kept until the queue has finished.
        Ok(unsafe { core::enqueue_write_buffer(&self.queue, &to.memory, !BLOCKING, 0, part, NO_WAIT_LIST, NO_EVENT) }?)
    }

    fn download(&self, from: &Buffer, rows: Rows, to: &mut [u8]) -> Result<(), Failure> {
        self.waits.add();
        use core::{enqueue_read_buffer as linear, enqueue_read_buffer_rect as rectangular};
        for Chunk { rows, host } in chunks(rows, from.bytes, to.len())? {
            // SAFETY: `chunks` checked both sides' bounds, and the call blocks.
            unsafe { copy_chunk!(linear, rectangular, &self.queue, &from.memory, rows, &mut to[host]) }?;
        }
        Ok(())
    }

    fn copy(&self, (from, start): At<Buffer>, (to, place): At<Buffer>, bytes: usize) -> Result<(), Failure> {
        let (queue, from, to) = (&self.queue, &from.memory, &to.memory);
        core::enqueue_copy_buffer::<u8, _, _, _>(queue, from, to, start, place, bytes, NO_WAIT_LIST, NO_EVENT)?;
        Ok(())
    }

    fn staging(&self, bytes: usize) -> Result<Option<Box<dyn Staging>>, Failure> {
        Ok(Some(Box::new(staging::OpenClStaging::new(self, bytes)?)))
    }

    fn compile(&self, module: &Module) -> Result<Vec<(Kernel, Usage)>, Failure> {
        // Intel's runtime for CPUs crashes or hangs if builds overlap, even those of different contexts.
        static BUILDING_FOR_A_CPU: Mutex<()> = Mutex::new(());
        let _alone = (!self.device.limits.is_gpu).then(|| BUILDING_FOR_A_CPU.lock());
        let (program, log) = self.load_program(module)?;
        module.entries.iter().map(|entry| self.kernel(&program, &log, entry)).collect()
    }

    unsafe fn launch(&self, kernel: &Kernel, size: Launch, arguments: &[Argument<'_, Buffer>]) -> Result<(), Failure> {
        // An argument is noted only once it has been set, so a panic in an earlier launch leaves nothing wrong.
        let (kernel, known) = &mut *kernel.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.resize(arguments.len(), None);
        for ((index, argument), known) in (0..).zip(arguments).zip(known) {
            let bits = match *argument {
                Argument::Buffer(buffer) => buffer.serial,
                Argument::Number(value) => value.bits(),
                Argument::Shared(bytes) => bytes as u64,
            };
            if *known == Some(bits) {
                continue;
            }
            *known = None;
            let value = match argument {
                Argument::Buffer(buffer) => ArgVal::mem(&buffer.memory),
                Argument::Shared(bytes) => ArgVal::local::<u8>(bytes),
                Argument::Number(Value::U8(value)) => ArgVal::scalar(value),
                Argument::Number(Value::U16(value)) => ArgVal::scalar(value),
                Argument::Number(Value::U32(value)) => ArgVal::scalar(value),
                Argument::Number(Value::I32(value)) => ArgVal::scalar(value),
                Argument::Number(Value::I64(value)) => ArgVal::scalar(value),
                Argument::Number(Value::F32(value)) => ArgVal::scalar(value),
                Argument::Number(Value::F64(value)) => ArgVal::scalar(value),
                Argument::Number(Value::Bool(_)) => unreachable!("OpenCL kernels take no `bool`"),
            };
            core::set_kernel_arg(kernel, index, value)?;
            *known = Some(bits);
        }
        let block = size.block_size.map(|threads| threads as usize);
        let threads = std::array::from_fn(|axis| size.blocks[axis] as usize * block[axis]);
        // SAFETY: the caller vouches for the arguments.
        unsafe { core::enqueue_kernel(&self.queue, kernel, 3, None, &threads, Some(block), NO_WAIT_LIST, NO_EVENT) }?;
        Ok(())
    }

    fn timestamp(&self) -> Result<core::Event, Failure> {
        let mut event = core::Event::null();
        core::enqueue_marker_with_wait_list(&self.queue, None::<core::Event>, Some(&mut event), None)?;
        Ok(event)
    }

    fn submit(&self) -> Result<(), Failure> {
        Ok(core::flush(&self.queue)?)
    }

    fn finish(&self) -> Result<(), Failure> {
        self.waits.add();
        // After a failure the driver may still read them, so they are never freed.
        let sent = ManuallyDrop::new(std::mem::take(&mut *self.sent.lock().unwrap()));
        core::finish(&self.queue)?;
        drop(ManuallyDrop::into_inner(sent));
        Ok(())
    }
}

impl Drop for OpenCl {
    fn drop(&mut self) {
        // A driver's threads must not still be at work when the process exits.
        let _ = self.finish();
    }
}
