//! What every back end must do, tried on real devices. The CUDA tests need a GPU: `--ignored cuda_device::`.

use std::thread;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use stencil_compiler::gpu::kernel::{Capabilities, Dialect, Entry, Module};
use stencil_ir::Value;

use super::{Argument, Backend, Launch};
use crate::error::Failure;
use crate::transfer::Rows;

const CUDA_SPELLINGS: &str = r#"
#define KERNEL extern "C" __global__ void
#define GLOBAL
#define SHARED(name, count) extern __shared__ int name[]
#define BARRIER __syncthreads()
#define THREAD(axis, letter) (blockIdx.letter * blockDim.letter + threadIdx.letter)
typedef long long i64;
"#;

const OPENCL_SPELLINGS: &str = "
#pragma OPENCL FP_CONTRACT OFF
#define KERNEL __kernel void
#define GLOBAL __global
#define SHARED(name, count) __local int name[count]
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define THREAD(axis, letter) get_global_id(axis)
typedef long i64;
";

const ONE_THREAD: Launch = Launch { blocks: [1; 3], block_size: [1; 3] };

/// Compiles a kernel, given from its parameter list on.
fn compile<B: Backend>(backend: &B, text: &str, shared_bytes: usize) -> Result<B::Kernel, Failure> {
    let spellings = match backend.limits().dialect {
        Dialect::Cuda | Dialect::CudaBeforeAmpere => CUDA_SPELLINGS,
        Dialect::OpenCl | Dialect::OpenClPtx => OPENCL_SPELLINGS,
    };
    let entries = vec![Entry { name: "work".into(), shared_bytes, parameters: Vec::new() }];
    let (kernel, usage) = backend
        .compile(&Module { source: format!("{spellings}KERNEL work{text}"), entries, kernels: Vec::new() })?
        .remove(0);
    assert!(usage.max_block_size >= 64 && usage.spilled_bytes == 0, "{usage:?}");
    assert_eq!(usage.registers.is_some_and(|count| count > 0), backend.name().starts_with("NVIDIA"), "{usage:?}");
    Ok(kernel)
}

fn run<B: Backend>(backend: &B, kernel: &B::Kernel, size: Launch, arguments: &[Argument<'_, B::Buffer>]) {
    // SAFETY: each test passes what its kernel declares, and buffers that hold all that it touches.
    unsafe { backend.launch(kernel, size, arguments) }.unwrap();
}

fn read<B: Backend, T: Pod>(backend: &B, buffer: &B::Buffer, count: usize) -> Vec<T> {
    let mut values = vec![T::zeroed(); count];
    backend.download(buffer, Rows::first_bytes(count * size_of::<T>()), cast_slice_mut(&mut values)).unwrap();
    values
}

fn pattern(bytes: usize) -> Vec<u8> {
    (0..bytes).map(|index| (index % 251 + 1) as u8).collect()
}

fn strided_copies_touch_only_their_rows<B: Backend>(backend: B) {
    for (offset, width, pitch, count) in [(0, 128, 128, 3), (136, 120, 128, 5), (8, 4, 0, 1), (124, 4, 128, 70_000)] {
        let rows = Rows { offset, width, pitch, count };
        let bytes = (offset + (count - 1) * pitch + width).next_multiple_of(128);
        let (buffer, twin) = (backend.allocate(bytes).unwrap(), backend.allocate(bytes).unwrap());
        let sent = pattern(width * count);
        backend.upload(&sent, &buffer, rows).unwrap();
        backend.copy((&buffer, 0), (&twin, 0), bytes).unwrap();

        let mut expected = vec![0; bytes];
        for (row, values) in sent.chunks(width).enumerate() {
            expected[offset + row * pitch..][..width].copy_from_slice(values);
        }
        assert!(read::<B, u8>(&backend, &twin, bytes) == expected, "{rows:?}");
        let mut received = vec![0; sent.len()];
        backend.download(&twin, rows, &mut received).unwrap();
        assert!(received == sent, "{rows:?}");
    }
}

fn a_copy_between_buffers_touches_only_its_bytes<B: Backend>(backend: B) {
    let (from, to) = (backend.allocate(384).unwrap(), backend.allocate(512).unwrap());
    backend.upload(&pattern(384), &from, Rows::first_bytes(384)).unwrap();
    backend.copy((&from, 128), (&to, 256), 128).unwrap();
    assert_eq!(read::<B, u8>(&backend, &to, 512), [&[0; 256], &pattern(384)[128..256], &[0; 128]].concat());
    backend.clear(&from).unwrap();
    assert_eq!(read::<B, u8>(&backend, &from, 384), [0; 384]);
}

fn arguments_of_every_type_arrive<B: Backend>(backend: B) {
    let (widest, tenth) =
        if backend.limits().capabilities.has_f64 { ("double", Value::F64(0.1)) } else { ("float", Value::F32(0.1)) };
    let text = format!(
        "(int a, GLOBAL float* out, float b, i64 c, {widest} d, GLOBAL float* again) {{
            out[0] = a; out[1] = b; again[2] = c; again[3] = d;
        }}"
    );
    let buffer = backend.allocate(128).unwrap();
    let arguments = [
        Argument::Number(Value::I32(-7)),
        Argument::Buffer(&buffer),
        Argument::Number(Value::F32(1.5)),
        Argument::Number(Value::I64(-1 << 40)),
        Argument::Number(tenth),
        Argument::Buffer(&buffer),
    ];
    // The second compilation comes from the cache.
    for _ in 0..2 {
        backend.upload(&[0; 128], &buffer, Rows::first_bytes(128)).unwrap();
        run(&backend, &compile(&backend, &text, 0).unwrap(), ONE_THREAD, &arguments);
        assert_eq!(read::<B, f32>(&backend, &buffer, 4), [-7.0, 1.5, -(2.0_f32.powi(40)), 0.1]);
    }
}

fn a_launch_covers_three_axes<B: Backend>(backend: B) {
    let text = "(GLOBAL int* out) { int n = (THREAD(2, z) * 6 + THREAD(1, y)) * 8 + THREAD(0, x); out[n] += n; }";
    let buffer = backend.allocate(4 * 192).unwrap();
    let size = Launch { blocks: [2, 3, 4], block_size: [4, 2, 1] };
    run(&backend, &compile(&backend, text, 0).unwrap(), size, &[Argument::Buffer(&buffer)]);
    assert_eq!(read::<B, i32>(&backend, &buffer, 192), Vec::from_iter(0..192));
}

fn nearly_all_shared_memory_can_be_used<B: Backend>(backend: B) {
    let words = (backend.limits().shared_bytes.min(256 << 10) - 256) / 4;
    let text = format!(
        "(GLOBAL int* out) {{
            SHARED(tile, {words});
            for (int n = THREAD(0, x); n < {words}; n += 32) tile[n] = n;
            BARRIER;
            out[THREAD(0, x)] = tile[{words} - 1 - THREAD(0, x)];
        }}"
    );
    let buffer = backend.allocate(128).unwrap();
    let size = Launch { blocks: [1; 3], block_size: [32, 1, 1] };
    run(&backend, &compile(&backend, &text, 4 * words).unwrap(), size, &[Argument::Buffer(&buffer)]);
    assert_eq!(read::<B, i32>(&backend, &buffer, 32), Vec::from_iter((0..words as i32).rev().take(32)));
}

fn arithmetic_rounds_as_is_claimed<B: Backend>(backend: B) {
    let Capabilities { has_subnormals, rounds_division, .. } = backend.limits().capabilities;
    let text = format!(
        "(GLOBAL float* x) {{
            float a = x[THREAD(0, x)], b = a * a + 0.3f;
            if ({rounds_division}) b = sqrt(a) / b;
            if ({has_subnormals}) b = b * 1e-38f * 1e38f;
            x[THREAD(0, x)] = b;
        }}"
    );
    let values: Vec<f32> = (0..1024).map(|n| 0.01 + n as f32 * 0.003).collect();
    let buffer = backend.allocate(4096).unwrap();
    backend.upload(cast_slice(&values), &buffer, Rows::first_bytes(4096)).unwrap();
    let size = Launch { blocks: [32, 1, 1], block_size: [32, 1, 1] };
    run(&backend, &compile(&backend, &text, 0).unwrap(), size, &[Argument::Buffer(&buffer)]);
    let expected = Vec::from_iter(values.iter().map(|a| {
        let b = if rounds_division { a.sqrt() / (a * a + 0.3) } else { a * a + 0.3 };
        if has_subnormals { b * 1e-38 * 1e38 } else { b }
    }));
    assert_eq!(read::<B, f32>(&backend, &buffer, 1024), expected);
}

fn threads_share_a_kernel<B: Backend>(backend: B) {
    let kernel = compile(&backend, "(GLOBAL int* total, int term) { total[0] += term; }", 0).unwrap();
    thread::scope(|scope| {
        for term in 1..=4 {
            let (backend, kernel, total) = (&backend, &kernel, backend.allocate(128).unwrap());
            scope.spawn(move || {
                for _ in 0..100 {
                    run(backend, kernel, ONE_THREAD, &[Argument::Buffer(&total), Argument::Number(Value::I32(term))]);
                }
                assert_eq!(read::<B, i32>(backend, &total, 1), [100 * term]);
            });
        }
    });
}

/// Each launch depends on the one before, and on its size and arguments, which a graph must have patched.
fn launches_that_are_held_back_keep_their_order<B: Backend>(backend: B) {
    let body = |factor: u32| {
        format!("(GLOBAL unsigned* x, unsigned a) {{ x[THREAD(0, x)] = {factor} * x[THREAD(0, x)] + a; }}")
    };
    let kernels = [3, 5].map(|factor| (factor, compile(&backend, &body(factor), 0).unwrap()));
    let (buffers, mut expected) = ([(); 2].map(|()| backend.allocate(128).unwrap()), [[0_u32; 4]; 2]);
    for step in 0..3000_u32 {
        let ((factor, kernel), side) = (&kernels[usize::from(step % 3 == 0)], usize::from(step % 7 < 3));
        let size = Launch { blocks: [1 + step / 5 % 4, 1, 1], ..ONE_THREAD };
        let arguments = [Argument::Buffer(&buffers[side]), Argument::Number(Value::U32(step / 100))];
        // SAFETY: they are the kernel's, and the buffer has a cell for each thread.
        unsafe { backend.launch_soon(kernel, size, arguments.into_iter()) }.unwrap();
        let cells = expected[side].iter_mut().take(size.blocks[0] as usize);
        cells.for_each(|cell| *cell = cell.wrapping_mul(*factor).wrapping_add(step / 100));
        if step % 500 == 250 {
            backend.send(&step.to_le_bytes(), &buffers[side]).unwrap();
            expected[side][0] = step;
            let brief = backend.allocate(128).unwrap();
            // SAFETY: likewise. It is freed while the launch may be held back.
            unsafe {
                backend.launch_soon(
                    kernel,
                    size,
                    [Argument::Buffer(&brief), Argument::Number(Value::U32(1))].into_iter(),
                )
            }
            .unwrap();
        }
    }
    assert_eq!(buffers.each_ref().map(|buffer| read::<B, u32>(&backend, buffer, 4)), expected);
}

fn failures_say_why_and_leave_the_device_usable<B: Backend>(backend: B) {
    assert!(matches!(backend.allocate(1 << 42), Err(Failure::OutOfMemory)));
    let error = compile(&backend, "(GLOBAL int* out) { out[0] = misspelt; }", 0).err().unwrap().to_string();
    assert!(error.contains("misspelt"), "{error}");
    assert_eq!(read::<B, u8>(&backend, &backend.allocate(128).unwrap(), 128), [0; 128]);
}

macro_rules! contract {
    ($backend:ty $(, #[$attribute:meta])?) => {
        contract!(@each $backend, [$(#[$attribute])?], strided_copies_touch_only_their_rows
            arguments_of_every_type_arrive a_launch_covers_three_axes nearly_all_shared_memory_can_be_used
            arithmetic_rounds_as_is_claimed threads_share_a_kernel launches_that_are_held_back_keep_their_order
            a_copy_between_buffers_touches_only_its_bytes failures_say_why_and_leave_the_device_usable);

        #[test]
        $(#[$attribute])?
        fn a_missing_ordinal_is_named() {
            let error = <$backend>::open(99).err().unwrap().to_string();
            assert!(error.contains("device 99"), "{error}");
        }
    };
    (@each $backend:ty, $attributes:tt, $($test:ident)*) => { $(contract!(@one $backend, $attributes, $test);)* };
    (@one $backend:ty, [$(#[$attribute:meta])?], $test:ident) => {
        #[test]
        $(#[$attribute])?
        fn $test() {
            super::$test(<$backend>::open(0).unwrap());
        }
    };
}

#[cfg(feature = "opencl")]
mod opencl_device {
    contract!(crate::backend::opencl::OpenCl);
}

#[cfg(feature = "cuda")]
mod cuda_device {
    use super::*;
    use crate::backend::cuda::Cuda;

    contract!(Cuda, #[ignore = "needs an NVIDIA GPU"]);

    #[test]
    #[ignore = "needs an NVIDIA GPU with 5 GB free"]
    fn copies_reach_beyond_four_gigabytes() {
        let cuda = Cuda::open(0).unwrap();
        let buffer = cuda.allocate((9 << 29) + 128).unwrap();
        for (pitch, count) in [(9 << 29, 2), (1 << 29, 10), (1 << 20, (9 << 9) + 1)] {
            let rows = Rows { offset: 8, width: 24, pitch, count };
            let sent = pattern(24 * count);
            cuda.upload(&sent, &buffer, rows).unwrap();
            let mut received = vec![0; sent.len()];
            cuda.download(&buffer, rows, &mut received).unwrap();
            assert!(received == sent, "{rows:?}");
            let mut last = [0; 24];
            cuda.download(&buffer, Rows { offset: 8 + (9 << 29), ..Rows::first_bytes(24) }, &mut last).unwrap();
            assert_eq!(last, sent[sent.len() - 24..]);
        }
    }
}
