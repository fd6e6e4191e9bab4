//! What NVIDIA's driver tells beyond the standard.

use ocl::core::{self, DeviceId};
use std::hash::{BuildHasher, RandomState};
use stencil_compiler::gpu::kernel::{Kernel, Module, Processor};

/// The option that puts each kernel's registers and spills in the build log.
pub(super) const VERBOSE: &str = "-cl-nv-verbose";

/// The first compute capability with asynchronous copies.
pub(super) const AMPERE: (u32, u32) = (8, 0);

/// The compute capability of a device with `cl_nv_device_attribute_query`.
pub(super) fn capability(device: DeviceId) -> Option<(u32, u32)> {
    const MAJOR: u32 = 0x4000;
    const MINOR: u32 = 0x4001;
    let ask = |query| Some(u32::from_ne_bytes(core::get_device_info_raw(device, query).ok()?.try_into().ok()?));
    Some((ask(MAJOR)?, ask(MINOR)?))
}

/// The option that leaves room for the blocks that should be resident, which OpenCL C cannot ask for.
pub(super) fn register_limit(module: &Module, processor: Processor) -> String {
    let limit = |kernel: &Kernel| {
        kernel.block.map(|block| processor.register_limit(block.size[0] * block.size[1] * block.resident))
    };
    let limit = module.kernels.iter().filter_map(limit).max();
    limit.map(|registers| format!("-cl-nv-maxrregcount={}", registers.max(32))).unwrap_or_default()
}

/// A multiprocessor of this compute capability, if it is known here.
pub(super) fn processor(capability: (u32, u32)) -> Option<Processor> {
    let (threads, kibibytes) = match capability {
        (6, 0) => (2048, 64),
        (6, 1) | (7, 0) => (2048, 96),
        (7, 5) => (1024, 64),
        (8, 0) => (2048, 164),
        (8, 6 | 9) | (12, _) => (1536, 100),
        (9, 0) | (10, 0 | 3) => (2048, 228),
        _ => return None,
    };
    Some(Processor { registers: 65_536, threads, shared_bytes: kibibytes << 10 })
}

/// What `build` makes of `source`, with a log that counts registers.
///
/// The driver logs nothing when it finds a program in a cache of its own. It is then given one that it has never seen.
/// That has another kernel, since a comment would leave the same PTX.
pub(super) fn build_with_log<P, E>(
    source: &str,
    mut build: impl FnMut(&str) -> Result<(P, String), E>,
) -> Result<(P, String), E> {
    match build(source)? {
        (program, log) if log.contains(" registers") => Ok((program, log)),
        _ => build(&format!("{source}\n__kernel void unseen{}() {{}}\n", RandomState::new().hash_one(source))),
    }
}

/// What a build log says of one kernel.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Told {
    pub registers: Option<u32>,
    pub stack_bytes: Option<u32>,
}

impl Told {
    pub fn in_log(log: &str, kernel: &str) -> Told {
        let name = format!("'{kernel}'");
        let section = log.split("Compiling entry function ").find(|section| section.starts_with(&name));
        let number_before = |words| section?.split_once(words)?.0.split_whitespace().next_back()?.parse().ok();
        Told { registers: number_before(" registers"), stack_bytes: number_before(" bytes stack frame") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registers_are_counted_though_the_driver_has_a_program_in_its_cache() {
        const SOURCE: &str = "__kernel void work() {}";
        let (mut cache, mut builds) = (std::collections::HashSet::new(), 0);
        let mut driver = |source: &str| {
            builds += 1;
            let log = if cache.insert(source.to_owned()) {
                "Compiling entry function 'work' Used 12 registers"
            } else {
                "\n"
            };
            Ok::<_, ()>((source.to_owned(), log.to_owned()))
        };
        for _ in 0..3 {
            let (program, log) = build_with_log(SOURCE, &mut driver).unwrap();
            assert!(program.starts_with(SOURCE));
            assert_eq!(Told::in_log(&log, "work").registers, Some(12));
        }
        assert_eq!(builds, 1 + 2 + 2);
    }

    #[test]
    fn each_kernel_is_found_in_a_log() {
        let log = "ptxas info    : 0 bytes gmem
ptxas info    : Compiling entry function 'pass10' for 'sm_90'
ptxas info    : Function properties for pass10
ptxas         .     48 bytes stack frame, 44 bytes spill stores, 60 bytes spill loads
ptxas info    : Used 255 registers, used 0 barriers
ptxas info    : Compiling entry function 'pass1' for 'sm_90'
ptxas info    : Function properties for pass1
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 12 registers, used 1 barriers";
        assert_eq!(Told::in_log(log, "pass10"), Told { registers: Some(255), stack_bytes: Some(48) });
        assert_eq!(Told::in_log(log, "pass1"), Told { registers: Some(12), stack_bytes: Some(0) });
        assert_eq!(Told::in_log(log, "pass2"), Told { registers: None, stack_bytes: None });
    }
}
