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
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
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

/// Whether neither number is more than `factor` times the other.
fn is_within(factor: f64, [a, b]: [f64; 2]) -> bool {
    a <= factor * b && b <= factor * a
}

impl Rates {
    fn speeds(&mut self) -> [&mut Speed; 10] {
        let Rates { memory, l2, read_only, shared, f32, f64, integer, f32_division, f64_division, shuffle, .. } = self;
        [memory, l2, read_only, shared, f32, f64, integer, f32_division, f64_division, shuffle]
    }

    /// Whether the two are as alike as measurements of one idle device are.
    pub fn agree(mut self, mut other: Rates) -> bool {
        self.speeds().into_iter().zip(other.speeds()).all(|(a, b)| is_within(1.1, [a.per_second, b.per_second]))
    }

    /// These rates, with that of `usual` for each that is near it.
    pub(super) fn rounded_to(mut self, mut usual: Rates) -> Rates {
        const NEAR: f64 = 1.2;
        // The time of a launch depends on the driver, and on what else the host does.
        const NEAR_FOR_A_LAUNCH: f64 = 2.5;
        let round = |factor, own, usual| if is_within(factor, [own, usual]) { usual } else { own };
        for (own, usual) in self.speeds().into_iter().zip(usual.speeds()) {
            own.per_second = round(NEAR, own.per_second, usual.per_second);
            own.latency = round(NEAR, own.latency, usual.latency);
        }
        Rates {
            l2_bytes: round(NEAR, self.l2_bytes as f64, usual.l2_bytes as f64) as u64,
            read_only_bytes: round(NEAR, self.read_only_bytes as f64, usual.read_only_bytes as f64) as u64,
            barrier: round(NEAR, self.barrier, usual.barrier),
            launch: round(NEAR_FOR_A_LAUNCH, self.launch, usual.launch),
            ..self
        }
    }
}
