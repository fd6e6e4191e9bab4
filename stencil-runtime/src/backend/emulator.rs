//! A device that runs kernel IR on the host, for tests.

use super::{Argument, At, Backend, Launch, Timestamp, Usage, Waits};
use crate::error::Failure;
use crate::transfer::Rows;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use stencil_compiler::gpu::emulator;
use stencil_compiler::gpu::kernel::{Capabilities, Dialect, Kernel, Limits, Module, Processor, Target};
use stencil_ir::Value;

type Hook = Box<dyn Fn(&mut Module) + Send + Sync>;

pub(crate) struct Emulator {
    limits: Limits,
    waits: Waits,
    inspect: Hook,
    order: emulator::Order,
    count: Box<dyn Fn(u64) + Send + Sync>,
}

impl Emulator {
    /// It has the limits of an H100, so that it is given the same plans.
    pub fn new(dialect: Dialect) -> Emulator {
        let (processors, max_block_size, shared_bytes) = (132, 1024, 227 << 10);
        let processor = Processor { registers: 65_536, threads: 2048, shared_bytes: 228 << 10 };
        let limits = Limits {
            dialect,
            is_gpu: true,
            processors,
            max_block_size,
            shared_bytes,
            parameter_bytes: 32_764,
            processor,
            capabilities: Capabilities::ALL,
        };
        Emulator {
            limits,
            waits: Waits::default(),
            inspect: Box::new(|_| {}),
            order: emulator::Order::Statements,
            count: Box::new(|_| {}),
        }
    }

    /// Has `inspect` see, and perhaps change, each module before it runs.
    pub fn inspected_by(self, inspect: impl Fn(&mut Module) + Send + Sync + 'static) -> Emulator {
        Emulator { inspect: Box::new(inspect), ..self }
    }

    /// Tells `count` of each launch, with the number of its accesses to global memory.
    pub fn counted_by(self, count: impl Fn(u64) + Send + Sync + 'static) -> Emulator {
        Emulator { count: Box::new(count), ..self }
    }

    /// It takes only the kernels of `target`, and does the worst with what that lacks.
    pub fn of(Target { dialect, parameter_bytes, capabilities }: Target) -> Emulator {
        let usual = Emulator::new(dialect);
        Emulator { limits: Limits { parameter_bytes, capabilities, ..usual.limits }, ..usual }
    }

    pub fn by_regions(self) -> Emulator {
        Emulator { order: emulator::Order::Regions, ..self }
    }
}

impl Default for Emulator {
    fn default() -> Emulator {
        Emulator::new(Dialect::Cuda)
    }
}

impl Timestamp for Instant {
    fn since(&self, earlier: &Instant) -> Option<Duration> {
        Some(*self - *earlier)
    }
}

impl Backend for Emulator {
    type Buffer = Mutex<Vec<u8>>;
    type Kernel = Kernel;
    type Timestamp = Instant;

    const RUNS_IR: bool = true;

    fn name(&self) -> &str {
        "emulator"
    }

    fn identity(&self) -> String {
        format!("emulator of {:?}", self.limits.dialect)
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn waits(&self) -> &Waits {
        &self.waits
    }

    fn allocate(&self, bytes: usize) -> Result<Self::Buffer, Failure> {
        bytemuck::try_zeroed_vec(bytes).map(Mutex::new).map_err(|()| Failure::OutOfMemory)
    }

    fn clear(&self, buffer: &Self::Buffer) -> Result<(), Failure> {
        buffer.lock().unwrap().fill(0);
        Ok(())
    }

    fn upload(&self, from: &[u8], to: &Self::Buffer, rows: Rows) -> Result<(), Failure> {
        self.waits.add();
        rows.scatter(from, &mut to.lock().unwrap());
        Ok(())
    }

    fn send(&self, from: &[u8], to: &Self::Buffer) -> Result<(), Failure> {
        to.lock().unwrap()[..from.len()].copy_from_slice(from);
        Ok(())
    }

    fn download(&self, from: &Self::Buffer, rows: Rows, to: &mut [u8]) -> Result<(), Failure> {
        self.waits.add();
        rows.gather(&from.lock().unwrap(), to);
        Ok(())
    }

    fn copy(&self, from: At<'_, Self::Buffer>, to: At<'_, Self::Buffer>, bytes: usize) -> Result<(), Failure> {
        to.0.lock().unwrap()[to.1..][..bytes].copy_from_slice(&from.0.lock().unwrap()[from.1..][..bytes]);
        Ok(())
    }

    fn compile(&self, module: &Module) -> Result<Vec<(Kernel, Usage)>, Failure> {
        let mut module = module.clone();
        (self.inspect)(&mut module);
        let usage = Usage { registers: None, spilled_bytes: 0, max_block_size: self.limits.max_block_size };
        Ok(module.kernels.into_iter().map(|kernel| (kernel, usage)).collect())
    }

    unsafe fn launch(
        &self,
        kernel: &Kernel,
        size: Launch,
        arguments: &[Argument<'_, Self::Buffer>],
    ) -> Result<(), Failure> {
        // Tests of planning empty their kernels, and may have large grids.
        if kernel.body.is_empty() {
            return Ok(());
        }
        let mut buffers: Vec<&Self::Buffer> = Vec::new();
        let arguments: Vec<emulator::Argument> = (arguments.iter())
            .map(|argument| match *argument {
                Argument::Number(value) => emulator::Argument::Number(value),
                Argument::Shared(bytes) => emulator::Argument::Number(Value::I64(bytes as i64)),
                Argument::Buffer(buffer) => {
                    let known = buffers.iter().position(|other| std::ptr::eq(*other, buffer));
                    emulator::Argument::Buffer(known.unwrap_or_else(|| {
                        buffers.push(buffer);
                        buffers.len() - 1
                    }))
                }
            })
            .collect();
        // Copies, because another thread may be reading the same grids.
        let mut contents: Vec<Vec<u8>> = buffers.iter().map(|buffer| buffer.lock().unwrap().clone()).collect();
        emulator::run(
            kernel,
            [size.blocks, size.block_size],
            &arguments,
            &mut contents,
            (self.order, self.limits.capabilities),
        )
        .map(&self.count)
        .map_err(|fault| Failure::Other(fault.to_string()))?;
        buffers.into_iter().zip(contents).for_each(|(buffer, bytes)| *buffer.lock().unwrap() = bytes);
        Ok(())
    }

    fn timestamp(&self) -> Result<Instant, Failure> {
        Ok(Instant::now())
    }

    fn finish(&self) -> Result<(), Failure> {
        self.waits.add();
        Ok(())
    }
}
