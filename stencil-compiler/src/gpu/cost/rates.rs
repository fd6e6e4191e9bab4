//! How fast a device is, as its microbenchmarks measure it.

use serde::{Deserialize, Serialize};

/// The speed of one unit of a device, or of one level of its memory.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Speed {
    /// The bytes, or the operations of single threads, that the whole device gets through in a second.
    pub per_second: f64,
    /// The seconds from one access or operation to another that depends on it.
    pub latency: f64,
}

/// The constants of the performance model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    /// Device memory, in a copy: bytes read plus bytes written.
    pub memory: Speed,
    /// Reads that hit the L2 cache.
    pub l2: Speed,
    /// Reads that hit a multiprocessor's read-only cache.
    pub read_only: Speed,
    /// Reads of shared memory.
    pub shared: Speed,
    /// The most bytes that the whole device can read again and again from its L2 cache.
    pub l2_bytes: u64,
    /// The same for one multiprocessor and its read-only cache.
    pub read_only_bytes: u64,
    /// Fused multiply-adds of `f32`, each counted once.
    pub f32: Speed,
    /// Fused multiply-adds of `f64`.
    pub f64: Speed,
    /// Additions of `i32`.
    pub integer: Speed,
    /// IEEE divisions of `f32`.
    pub f32_division: Speed,
    /// IEEE divisions of `f64`.
    pub f64_division: Speed,
    /// 32-bit words that move to the next lane, through shared memory where there are no shuffles.
    pub shuffle: Speed,
    /// The seconds of a barrier in a block of 256 threads that has its multiprocessor to itself.
    pub barrier: f64,
    /// The seconds that each of a queue of empty kernels takes.
    pub launch: f64,
}
