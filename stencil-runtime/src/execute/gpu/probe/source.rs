//! The text of the microbenchmarks, for one device.

use stencil_compiler::gpu::kernel::{Dialect, Entry, LANES, Limits, Module};

/// The bytes in one load.
pub(super) const PACK_BYTES: usize = 16;
/// The loads of a thread that are under way together.
pub(super) const PACKS: usize = 2;
pub(super) const LINE_BYTES: usize = 128;
/// The chains of arithmetic in a thread, none of which waits for another.
pub(super) const CHAINS: usize = 8;
/// The divisions along a chain in one repeat.
pub(super) const SLOW_STEPS: usize = 2;
/// The words that change lanes together.
pub(super) const BATCH: usize = 4;

const CUDA: &str = r#"
#define ENTRY extern "C" __global__ void
#define GLOBAL
#define SHARED __shared__
#define RESTRICT __restrict__
#define THREAD threadIdx.x
#define BLOCK blockIdx.x
#define BLOCKS gridDim.x
#define BARRIER __syncthreads()
#define READ_ONLY(address) __ldg(address)
#define PAST_L1(address) __ldcg(address)
#define TO_NEXT_LANE(words, count, transit) EACH(k, count) words[k] = __shfl_down_sync(~0u, words[k], 1);
"#;

const OPENCL: &str = r"
#if HAS_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define ENTRY __kernel void
#define GLOBAL __global
#define SHARED __local
#define RESTRICT restrict
#define THREAD (unsigned)get_local_id(0)
#define BLOCK (unsigned)get_group_id(0)
#define BLOCKS (unsigned)get_num_groups(0)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define READ_ONLY(address) (*(address))
#define PAST_L1(address) (*(__global const volatile uint4*)(address))
#define TO_NEXT_LANE(words, count, transit) \
  EACH(k, count) transit[k * LANES + THREAD] = words[k]; \
  BARRIER; \
  EACH(k, count) words[k] = transit[k * LANES + (THREAD + 1) % LANES]; \
  BARRIER;
";

const PTX_SHUFFLES: &str = r#"
#undef TO_NEXT_LANE
#define TO_NEXT_LANE(words, count, transit) \
  EACH(k, count) asm volatile("shfl.sync.down.b32 %0, %0, 1, 31, -1;" : "+r"(words[k]));
"#;

const KERNELS: [&str; 14] = [
    "empty",
    "copy",
    "read_l2",
    "read_read_only",
    "read_shared",
    "link",
    "chase",
    "chase_shared",
    "multiply_add_f32",
    "add",
    "divide_f32",
    "shuffle_batch",
    "shuffle_one",
    "wait",
];

const F64_KERNELS: [&str; 2] = ["multiply_add_f64", "divide_f64"];

/// The threads in a block: a power of two.
pub(super) fn block_threads(limits: &Limits) -> usize {
    1 << limits.max_block_size.clamp(1, 256).ilog2()
}

/// The additions or multiply-adds along a chain in one repeat: enough to hide the loop around them. A CPU needs few for
/// that, and is slow to compile more.
pub(super) fn quick_steps(limits: &Limits) -> usize {
    if limits.is_gpu { 32 } else { 4 }
}

pub(super) fn module(limits: &Limits) -> Module {
    let numbers = [
        ("THREADS", block_threads(limits)),
        ("LANES", LANES as usize),
        ("PACKS", PACKS),
        ("LINE", LINE_BYTES / PACK_BYTES),
        ("CHAINS", CHAINS),
        ("QUICK_STEPS", quick_steps(limits)),
        ("SLOW_STEPS", SLOW_STEPS),
        ("BATCH", BATCH),
        ("HAS_F64", limits.capabilities.has_f64.into()),
    ];
    let numbers = numbers.map(|(name, number)| format!("#define {name} {number}\n")).concat();
    let words = match limits.dialect {
        Dialect::Cuda | Dialect::CudaBeforeAmpere => [CUDA, ""],
        Dialect::OpenCl => [OPENCL, ""],
        Dialect::OpenClPtx => [OPENCL, PTX_SHUFFLES],
    };
    let names = KERNELS.into_iter().chain(F64_KERNELS.into_iter().filter(|_| limits.capabilities.has_f64));
    Module {
        source: [&numbers, words[0], words[1], include_str!("kernels.c")].concat(),
        entries: names.map(|name| Entry { name: name.into(), shared_bytes: 0, parameters: Vec::new() }).collect(),
        kernels: Vec::new(),
    }
}

/// The same kernels in modules that take about as long to compile as each other.
pub(super) fn parts(limits: &Limits) -> Vec<Module> {
    let whole = module(limits);
    let part = |bit: u32| {
        let is_in = |entry: &&Entry| match entry.name.as_str() {
            name if name.ends_with("_f64") => bit == 8,
            "add" => bit == 4,
            name if name.ends_with("_f32") => bit == 2,
            _ => bit == 1,
        };
        let entries = whole.entries.iter().filter(is_in).cloned().collect();
        Module { source: format!("#define PARTS {bit}\n{}", whole.source), entries, kernels: Vec::new() }
    };
    [1, 2, 4, 8].map(part).into_iter().filter(|part| !part.entries.is_empty()).collect()
}
