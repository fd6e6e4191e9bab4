//! The kernels and buffers of the microbenchmarks, and what is measured with them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use stencil_compiler::gpu::cost::{Machine, Rates, Speed};
use stencil_compiler::gpu::kernel::LANES;
use stencil_ir::Value;

use super::Measurement;
use super::source::{BATCH, CHAINS, LINE_BYTES, PACK_BYTES, PACKS, SLOW_STEPS, block_threads, quick_steps};
use super::timing::{Stopwatch, capacity};
use crate::backend::{Argument, Backend, Launch};
use crate::background;
use crate::error::Failure;

/// The sizes to try for each of the two buffers. A CPU starts at the third, as it is slow to fill them.
const BUFFER_BYTES: [usize; 4] = [256 << 20, 128 << 20, 64 << 20, FOR_THE_CHIP];
/// Enough for all but the memory and the size of the L2 cache.
const FOR_THE_CHIP: usize = 8 << 20;

/// More than any read-only cache holds, and less than any L2 cache.
const BETWEEN_CACHES: usize = 1 << 20;

/// Less than any read-only cache holds.
const FEW_BYTES: usize = 4 << 10;

/// For an idle GPU to raise its clock.
const WARM_UP: Duration = Duration::from_millis(50);

pub(super) struct Rig<'a, B: Backend> {
    backend: &'a B,
    kernels: &'a HashMap<&'a str, B::Kernel>,
    /// What is read, and what is written.
    buffers: [B::Buffer; 2],
    bytes: usize,
    sink: B::Buffer,
    /// The threads in a block.
    threads: usize,
    /// The threads that keep the device busy, and are all resident at once.
    crowd: usize,
    stopwatch: Stopwatch,
}

/// A launch, but for its repeats.
#[derive(Clone, Copy)]
struct Probe {
    kernel: &'static str,
    blocks: usize,
    threads: usize,
    n: usize,
}

impl<'a, B: Backend> Rig<'a, B> {
    pub fn new(backend: &'a B, kernels: &'a HashMap<&'a str, B::Kernel>) -> Result<Self, Failure> {
        let limits = backend.limits();
        let threads = block_threads(limits);
        let crowd = limits.processors as usize * threads * if limits.is_gpu { 4 } else { 1 };
        let sink = backend.allocate(LINE_BYTES)?;

        let sizes = if limits.is_gpu { &BUFFER_BYTES } else { &BUFFER_BYTES[2..] };
        for &bytes in sizes.iter().filter(|&&bytes| bytes >= crowd * PACKS * PACK_BYTES) {
            match backend.allocate(bytes).and_then(|first| Ok([first, backend.allocate(bytes)?])) {
                Ok(buffers) => {
                    return Ok(Rig {
                        backend,
                        kernels,
                        buffers,
                        bytes,
                        sink,
                        threads,
                        crowd,
                        stopwatch: Stopwatch::default(),
                    });
                }
                Err(failure @ Failure::Other(_)) => return Err(failure),
                Err(_) => {}
            }
        }
        Err(Failure::OutOfMemory)
    }

    /// A device that somebody is waiting for has been at work, and needs no warming up.
    pub fn measure(&self, is_awaited: impl Fn() -> bool) -> Result<Measurement, Failure> {
        let start = Instant::now();
        while start.elapsed() < WARM_UP && !is_awaited() {
            self.time(self.crowded("multiply_add_f32", 0))?;
        }
        let quick = quick_steps(self.backend.limits());
        let (f32, f32_division) =
            (self.arithmetic("multiply_add_f32", quick)?, self.arithmetic("divide_f32", SLOW_STEPS)?);
        let (f64, f64_division) = match self.backend.limits().capabilities.has_f64 {
            true => (self.arithmetic("multiply_add_f64", quick)?, self.arithmetic("divide_f64", SLOW_STEPS)?),
            false => (f32, f32_division),
        };

        let two_repeats = 2 * self.block_bytes();
        let read_only =
            Speed { per_second: self.read_rate("read_read_only", two_repeats)?, latency: self.latency(FEW_BYTES)? };
        let shared = Speed {
            per_second: self.read_rate("read_shared", two_repeats)?,
            latency: self.time(self.alone("chase_shared", 1))?,
        };

        let per_second = self.read_rate("read_l2", self.crowd_bytes())?;
        let l2 = Speed { per_second, latency: self.latency(BETWEEN_CACHES)? };
        let mostly_hits = read_only.latency + (l2.latency - read_only.latency) / 10.0;

        let assumed = Machine::new(self.backend.limits().clone(), None).rates;
        let beyond_the_chip = self.memory_and_l2_bytes(l2.per_second)?;
        let (memory, l2_bytes) = beyond_the_chip.unwrap_or((assumed.memory, assumed.l2_bytes));
        let rates = Rates {
            memory,
            l2,
            read_only,
            shared,
            l2_bytes,
            read_only_bytes: capacity(FEW_BYTES, BETWEEN_CACHES, |bytes| Ok(self.latency(bytes)? < mostly_hits))?
                as u64,
            f32,
            f64,
            integer: self.arithmetic("add", quick)?,
            f32_division,
            f64_division,
            shuffle: self.shuffle()?,
            barrier: self.time(self.alone("wait", 0))?,
            launch: self.time_launches(self.alone("empty", 0))?,
        };
        Ok(Measurement { rates, is_sound: beyond_the_chip.is_some() && !self.stopwatch.was_disturbed() })
    }

    fn arithmetic(&self, kernel: &'static str, steps: usize) -> Result<Speed, Failure> {
        Ok(Speed {
            per_second: (self.crowd * CHAINS * steps) as f64 / self.time(self.crowded(kernel, 0))?,
            latency: self.time(self.alone(kernel, 1))? / steps as f64,
        })
    }

    fn shuffle(&self) -> Result<Speed, Failure> {
        let threads = LANES as usize;
        let blocks = self.crowd / threads;
        Ok(Speed {
            per_second: (self.crowd * BATCH) as f64
                / self.time(Probe { kernel: "shuffle_batch", blocks, threads, n: 3 })?,
            latency: self.time(Probe { kernel: "shuffle_one", blocks: 1, threads, n: 3 })?,
        })
    }

    fn copy_rate(&self) -> Result<f64, Failure> {
        let probe = Probe { blocks: self.bytes / self.block_bytes(), ..self.alone("copy", 0) };
        Ok(2.0 * self.bytes as f64 / self.time_launches(probe)?)
    }

    /// The bytes per second at which `kernel` reads the same `bytes` again and again. They make whole repeats.
    fn read_rate(&self, kernel: &'static str, bytes: usize) -> Result<f64, Failure> {
        Ok(self.crowd_bytes() as f64 / self.time(self.crowded(kernel, bytes / PACK_BYTES))?)
    }

    /// The speed of memory, and the size at which the rate of reads has fallen half of the way to that from the L2
    /// cache's. None, if the buffers are too small to tell.
    fn memory_and_l2_bytes(&self, hit_rate: f64) -> Result<Option<(Speed, u64)>, Failure> {
        if self.bytes == FOR_THE_CHIP {
            return Ok(None);
        }
        let memory = Speed { latency: self.latency(self.bytes)?, per_second: self.copy_rate()? };
        let unit = self.crowd_bytes();
        let half_way = hit_rate.midpoint(self.read_rate("read_l2", self.bytes / unit * unit)?);
        let bytes = capacity(unit, self.bytes, |bytes| Ok(self.read_rate("read_l2", bytes)? > half_way))?;
        // Buffers that were cut down so far say little about the memory behind the cache.
        let is_cramped = self.backend.limits().is_gpu && self.bytes < BUFFER_BYTES[0] && 3 * bytes > self.bytes;
        Ok((!is_cramped).then_some((memory, bytes as u64)))
    }

    /// The seconds of each load in a ring of this many bytes.
    fn latency(&self, bytes: usize) -> Result<f64, Failure> {
        let ([ring, other], lines) = (&self.buffers, bytes / LINE_BYTES);
        self.launch(Probe { blocks: lines.div_ceil(self.threads), ..self.alone("link", lines) }, [other, ring], 0)?;
        if bytes == self.bytes {
            // Drives what was just written out of the cache.
            let repeats = self.bytes / self.crowd_bytes();
            let probe = self.crowded("read_l2", repeats * self.crowd_bytes() / PACK_BYTES);
            self.launch(probe, [other, ring], repeats as u32)?;
        } else {
            self.launch(self.alone("chase", 0), [ring, other], lines as u32)?;
        }
        // Each launch starts with an empty read-only cache, so a first round of a ring that may fit there does not count.
        let first_round = if bytes < BETWEEN_CACHES { lines as u32 } else { 0 };
        self.time_queued(|repeats| self.launch(self.alone("chase", 0), [ring, other], first_round + repeats))
    }

    /// What a block reads in a repeat.
    fn block_bytes(&self) -> usize {
        self.threads * PACKS * PACK_BYTES
    }

    fn crowd_bytes(&self) -> usize {
        self.crowd * PACKS * PACK_BYTES
    }

    fn alone(&self, kernel: &'static str, n: usize) -> Probe {
        Probe { kernel, blocks: 1, threads: self.threads, n }
    }

    fn crowded(&self, kernel: &'static str, n: usize) -> Probe {
        Probe { kernel, blocks: self.crowd / self.threads, threads: self.threads, n }
    }

    /// The seconds of a repeat of the kernel's loop.
    fn time(&self, probe: Probe) -> Result<f64, Failure> {
        self.time_queued(|repeats| self.launch(probe, self.buffers.each_ref(), repeats))
    }

    /// The seconds of each launch in a queue of them. One more comes first, so that a wait for the device is left out.
    fn time_launches(&self, probe: Probe) -> Result<f64, Failure> {
        self.time_queued(|launches| (0..=launches).try_for_each(|_| self.launch(probe, self.buffers.each_ref(), 0)))
    }

    /// The seconds of one repeat of the work that `queue` starts.
    fn time_queued(&self, queue: impl Fn(u32) -> Result<(), Failure>) -> Result<f64, Failure> {
        if background::is_cancelled() {
            return Err(Failure::Other("the measurement was cancelled".into()));
        }
        self.stopwatch.seconds_per_repeat(|repeats| {
            let start = Instant::now();
            queue(repeats)?;
            self.backend.finish().map(|()| start.elapsed())
        })
    }

    fn launch(&self, probe: Probe, [from, to]: [&B::Buffer; 2], repeats: u32) -> Result<(), Failure> {
        let size = Launch { blocks: [probe.blocks as u32, 1, 1], block_size: [probe.threads as u32, 1, 1] };
        let [from, to, sink] = [from, to, &self.sink].map(Argument::Buffer);
        let [repeats, n] = [repeats, probe.n as u32].map(|number| Argument::Number(Value::U32(number)));
        let (kernel, arguments) = (&self.kernels[probe.kernel], [from, to, sink, repeats, n]);
        // SAFETY: all kernels have this signature. Each probe in this file covers whole repeats within `bytes`, or in
        // shared memory two of them, and `chase` only follows a ring that `link` has just made.
        unsafe {
            match probe.kernel {
                // What is timed is a launch as a job makes it.
                "empty" => self.backend.launch_soon(kernel, size, arguments.into_iter()),
                _ => self.backend.launch(kernel, size, &arguments),
            }
        }
    }
}
