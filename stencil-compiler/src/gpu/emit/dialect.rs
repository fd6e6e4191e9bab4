//! How each dialect spells things.

use crate::gpu::kernel::{Coordinate, Dialect};
use stencil_ir::Type;

/// In a template, `$0`, `$1` and so on stand for its arguments.
pub(super) struct Spelling {
    pub prelude: &'static str,
    /// Added to the prelude of a module that uses `f64`.
    pub f64_prelude: &'static str,
    /// Defines a function for each estimate and float type, where there are any.
    pub estimates: &'static str,
    /// From the operand and its type: the estimates of its reciprocal, and of that of its root.
    pub estimate: [&'static str; 2],
    /// Added to the prelude of a module that has flushing instructions. It defines a function for each.
    pub flushing: &'static str,
    pub entry: &'static str,
    /// What makes a function one that kernels call, and that is not inlined.
    pub subroutine: &'static str,
    /// From the threads along x and y, and the blocks that should be resident.
    pub fixed_block: &'static str,
    pub global: &'static str,
    pub shared: &'static str,
    pub restrict: &'static str,
    /// From the element type, the name, the length and the offset in bytes.
    pub shared_array: &'static str,
    /// The type of the parameter that sizes shared memory at launch.
    pub dynamic_shared: &'static str,
    /// From the element type, the name and that parameter.
    pub shared_view: &'static str,
    pub i64: &'static str,
    /// The stem of the name of a vector of `i64`.
    pub i64_vector: &'static str,
    pub i64_suffix: &'static str,
    /// From the name and the value: an `f64` that instructions take from memory, where that is cheaper than a literal.
    pub named_f64: Option<&'static str>,
    /// From the vector type and its components.
    pub vector: &'static str,
    /// Ends the name of a library function on `f32`.
    pub f32_suffix: &'static str,
    /// From bits: to `f32`, and to `f64`.
    pub from_bits: [&'static str; 2],
    /// To bits: from `f32`, and from `f64`.
    pub to_bits: [&'static str; 2],
    /// From a float that is no NaN, saturating: to `u32`, to `i32` and to `i64`.
    pub to_integer: [&'static str; 3],
    /// The least and the greatest of two floats; `$f` is the suffix of their type.
    pub extremes: [&'static str; 2],
    pub warp_barrier: &'static str,
    pub block_barrier: &'static str,
    pub global_barrier: &'static str,
    /// From the pointer, the value and the condition: the store of a vector to a buffer, if an assignment will not do.
    pub vector_store: Option<&'static str>,
    /// From the bytes, the two pointers and the condition; and from the batches that may stay unfinished.
    pub fetch: &'static str,
    pub wait: &'static str,
    /// From the pointer and the value: an atomic `Add` and `Or` on an `i32` in shared memory, and on an `i64` in a buffer.
    pub atomics: [[&'static str; 2]; 2],
    /// Added to the prelude of a module that has arrivals. It defines their function.
    pub arrival: &'static str,
    /// For values of under 4, of 4 and of 8 bytes: from `up` or `down`, the value, the lanes and the type.
    pub shuffles: [&'static str; 3],
    /// From the condition.
    pub vote: &'static str,
    /// By [`Coordinate`], from the axis as a letter and as a number.
    places: [&'static str; 4],
}

/// From what makes a function one that is inlined on the device.
macro_rules! estimates {
    ($qualifiers:literal) => {
        concat!(
            "\n#define ESTIMATE(of, bits, T, kind) ",
            $qualifiers,
            r#" T of##_##bits(T x) { \
  asm(#of ".approx.ftz." #bits " %0, %0;" : kind(x)); \
  return x; \
}
ESTIMATE(rcp, f32, float, "+f")
ESTIMATE(rcp, f64, double, "+d")
ESTIMATE(rsqrt, f32, float, "+f")
ESTIMATE(rsqrt, f64, double, "+d")
"#
        )
    };
}

/// The same.
macro_rules! flushing {
    ($qualifiers:literal) => {
        concat!(
            "\n#define FLUSHING(op) ",
            $qualifiers,
            r#" float op##_ftz(float a, float b) { \
  asm(#op ".rn.ftz.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); \
  return a; \
}
FLUSHING(add) FLUSHING(sub) FLUSHING(mul)
"#,
            $qualifiers,
            r#" float fma_ftz(float a, float b, float c) {
  asm("fma.rn.ftz.f32 %0, %0, %1, %2;" : "+f"(a) : "f"(b), "f"(c));
  return a;
}
"#
        )
    };
}

/// A wide fetch brings its whole line into the L2 cache, so that memory does not serve a halo and its tile apart. NVRTC
/// takes most vector stores apart, into one for each cell, so those are in PTX. They have their condition
/// there too, since a branch around one takes registers.
const CUDA: Spelling = Spelling {
    prelude: r#"extern __shared__ __align__(16) char shared_memory[];

template <int Bytes> __device__ inline void fetch(void* to, const void* from, bool when) {
#if __CUDA_ARCH__ >= 800
  const unsigned place = (unsigned)__cvta_generic_to_shared(to), size = when ? Bytes : 0;
  if (Bytes == 16) asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(place), "l"(from), "r"(size) : "memory");
  else asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(place), "l"(from), "n"(Bytes), "r"(size) : "memory");
#else
  struct __align__(Bytes) Cells { char bytes[Bytes]; };
  *(Cells*)to = when ? *(const Cells*)from : Cells{};
#endif
}

#define PUT(store, ...) asm volatile("{ .reg .pred due; setp.ne.u32 due, %0, 0; @due st.global." store "; }" ::"r"((int)when), "l"(to), __VA_ARGS__ : "memory")
template <class Pack> __device__ inline void put(Pack* to, Pack cells, bool when) {
  unsigned word[4];
  double wide[2];
  memcpy(word, &cells, sizeof cells);
  memcpy(wide, &cells, sizeof cells);
  if constexpr (sizeof cells.x == 8) PUT("v2.b64 [%1], {%2, %3}", "d"(wide[0]), "d"(wide[1]));
  else if constexpr (sizeof cells == 16) PUT("v4.b32 [%1], {%2, %3, %4, %5}", "r"(word[0]), "r"(word[1]), "r"(word[2]), "r"(word[3]));
  else if constexpr (sizeof cells == 8) PUT("v2.b32 [%1], {%2, %3}", "r"(word[0]), "r"(word[1]));
  else if (when) *to = cells;
}

__device__ inline void commit() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

template <int Unfinished> __device__ inline void await() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Unfinished) : "memory");
#endif
}
"#,
    f64_prelude: "",
    estimates: estimates!("__device__ inline"),
    estimate: ["rcp_$1($0)", "rsqrt_$1($0)"],
    flushing: flushing!("__device__ inline"),
    entry: "extern \"C\" __global__ void",
    subroutine: "__device__ __noinline__",
    fixed_block: " __launch_bounds__($0 * $1, $2)",
    global: "",
    shared: "",
    restrict: "__restrict__",
    shared_array: "$0* const $1 = ($0*)(shared_memory + $3);",
    dynamic_shared: "const long long",
    shared_view: "$0* const $1 = ($0*)shared_memory;",
    i64: "long long",
    i64_vector: "longlong",
    i64_suffix: "LL",
    named_f64: Some("__constant__ double $0 = $1;\n"),
    vector: "make_$0($1)",
    f32_suffix: "f",
    from_bits: ["__int_as_float($0)", "__longlong_as_double($0)"],
    to_bits: ["__float_as_int($0)", "__double_as_longlong($0)"],
    to_integer: ["__$t2uint_rz($0)", "__$t2int_rz($0)", "__$t2ll_rz($0)"],
    // PTX defines these for a NaN and for zeros just as the language does.
    extremes: ["fmin$f($0, $1)", "fmax$f($0, $1)"],
    warp_barrier: "__syncwarp();",
    block_barrier: "__syncthreads();",
    global_barrier: "__syncthreads();",
    vector_store: Some("put($0, $1, $2);"),
    fetch: "fetch<$0>($1, $2, $3);",
    wait: "await<$0>();",
    atomics: [
        ["atomicAdd($0, $1);", "atomicOr($0, $1);"],
        ["atomicAdd((unsigned long long*)($0), $1);", "atomicOr((unsigned long long*)($0), $1);"],
    ],
    arrival: r#"
__device__ inline int arrive(int* counter) {
  int earlier;
#if __CUDA_ARCH__ >= 700
  asm volatile("atom.acq_rel.gpu.add.s32 %0, [%1], 1;" : "=r"(earlier) : "l"(counter) : "memory");
#else
  __threadfence();
  earlier = atomicAdd(counter, 1);
  __threadfence();
#endif
  return earlier;
}
"#,
    shuffles: ["__shfl_$0_sync(~0u, $1, $2)"; 3],
    vote: "__any_sync(~0u, $0)",
    places: ["threadIdx.$0", "blockIdx.$0", "blockDim.$0", "gridDim.$0"],
};

const OPENCL: Spelling = Spelling {
    prelude: "#pragma OPENCL FP_CONTRACT OFF\n",
    f64_prelude: "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n",
    estimates: "",
    // Only for `f32`. A subnormal operand or result would have too few digits.
    estimate: [
        "fabs($0) < FLT_MIN || fabs($0) > 0x1p126f ? copysign(fabs($0) < 1 ? INFINITY : 0.0f, $0) : 1.0f / $0",
        "rsqrt($0)",
    ],
    flushing: "",
    entry: "__kernel void",
    subroutine: "__attribute__((noinline))",
    fixed_block: " __attribute__((reqd_work_group_size($0, $1, 1)))",
    global: "__global ",
    shared: "__local ",
    restrict: "restrict",
    shared_array: "__local $0 $1[$2] __attribute__((aligned(16)));",
    dynamic_shared: "__local long*",
    shared_view: "__local $0* const $1 = (__local $0*)$2;",
    i64: "long",
    i64_vector: "long",
    i64_suffix: "L",
    named_f64: None,
    vector: "($0)($1)",
    f32_suffix: "",
    from_bits: ["as_float($0)", "as_double($0)"],
    to_bits: ["as_int($0)", "as_long($0)"],
    to_integer: ["convert_uint_sat($0)", "convert_int_sat($0)", "convert_long_sat($0)"],
    extremes: [
        "($0 < $1) | ($1 != $1) | (($0 == $1) & (signbit($0) != 0)) ? $0 : $1",
        "($0 > $1) | ($1 != $1) | (($0 == $1) & (signbit($0) == 0)) ? $0 : $1",
    ],
    warp_barrier: "barrier(CLK_LOCAL_MEM_FENCE);",
    block_barrier: "barrier(CLK_LOCAL_MEM_FENCE);",
    global_barrier: "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);",
    vector_store: None,
    // Kernels are rid of these before they are printed.
    fetch: "",
    wait: "",
    shuffles: [""; 3],
    vote: "",
    // Only a dialect with fences is given these.
    atomics: [[""; 2]; 2],
    arrival: "",
    places: ["get_local_id($1)", "get_group_id($1)", "get_local_size($1)", "get_num_groups($1)"],
};

const OPENCL_PTX: Spelling = Spelling {
    prelude: r#"#pragma OPENCL FP_CONTRACT OFF

#define FETCH(cache, bytes, to, from, when) asm volatile("cp.async." cache " [%0], [%1], " #bytes ", %2;" \
  ::"r"((uint)(size_t)(to)), "l"((ulong)(from)), "r"((when) ? bytes : 0) : "memory")
#define fetch16(to, from, when) FETCH("cg.shared.global.L2::128B", 16, to, from, when)
#define fetch8(to, from, when) FETCH("ca.shared.global", 8, to, from, when)
#define fetch4(to, from, when) FETCH("ca.shared.global", 4, to, from, when)
#define commit() asm volatile("cp.async.commit_group;" ::: "memory")

#define SHUFFLES(way, last) \
  __attribute__((always_inline)) static uint way##32(uint word, int lanes) { \
    asm volatile("shfl.sync." #way ".b32 %0, %0, %1, " #last ", -1;" : "+r"(word) : "r"(lanes)); \
    return word; \
  } \
  __attribute__((always_inline)) static uint2 way##64(uint2 words, int lanes) { \
    return (uint2)(way##32(words.x, lanes), way##32(words.y, lanes)); \
  }
SHUFFLES(up, 0)
SHUFFLES(down, 31)

__attribute__((always_inline)) static bool vote(uint holds) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; vote.sync.any.pred p, p, -1; selp.u32 %0, 1, 0, p; }" : "+r"(holds));
  return holds;
}
"#,
    estimates: estimates!("__attribute__((always_inline)) static"),
    estimate: CUDA.estimate,
    flushing: flushing!("__attribute__((always_inline)) static"),
    warp_barrier: r#"asm volatile("bar.warp.sync -1;" ::: "memory");"#,
    fetch: "fetch$0($1, $2, $3);",
    wait: r#"asm volatile("cp.async.wait_group $0;" ::: "memory");"#,
    shuffles: ["$032($1, $2)", "as_$3($032(as_uint($1), $2))", "as_$3($064(as_uint2($1), $2))"],
    vote: "vote($0)",
    atomics: [
        ["atomic_add($0, $1);", "atomic_or($0, $1);"],
        [
            r#"asm volatile("red.global.add.u64 [%0], %1;" ::"l"((ulong)($0)), "l"($1) : "memory");"#,
            r#"asm volatile("red.global.or.b64 [%0], %1;" ::"l"((ulong)($0)), "l"($1) : "memory");"#,
        ],
    ],
    arrival: r#"
__attribute__((always_inline)) static int arrive(__global int* counter) {
  int earlier;
  asm volatile("atom.acq_rel.gpu.global.add.s32 %0, [%1], 1;" : "=r"(earlier) : "l"((ulong)counter) : "memory");
  return earlier;
}
"#,
    ..OPENCL
};

/// `template` with its arguments put in.
pub(super) fn fill(template: &str, arguments: &[impl AsRef<str>]) -> String {
    let put = |text: String, (position, argument): (usize, &_)| {
        text.replace(&format!("${position}"), AsRef::as_ref(argument))
    };
    arguments.iter().enumerate().fold(template.to_owned(), put)
}

impl Spelling {
    pub fn of(dialect: Dialect) -> &'static Spelling {
        match dialect {
            Dialect::Cuda | Dialect::CudaBeforeAmpere => &CUDA,
            Dialect::OpenCl => &OPENCL,
            Dialect::OpenClPtx => &OPENCL_PTX,
        }
    }

    pub fn scalar(&self, ty: Type) -> &'static str {
        match ty {
            Type::Bool => "bool",
            Type::U8 => "unsigned char",
            Type::U16 => "unsigned short",
            Type::U32 => "unsigned int",
            Type::I32 => "int",
            Type::I64 => self.i64,
            Type::F32 => "float",
            Type::F64 => "double",
        }
    }

    /// The type of `cells` consecutive cells.
    pub fn pack(&self, ty: Type, cells: usize) -> String {
        match (ty, cells) {
            (_, 1) => self.scalar(ty).to_owned(),
            (Type::I64, _) => format!("{}{cells}", self.i64_vector),
            _ => format!("{}{cells}", self.scalar(ty).replace("unsigned ", "u")),
        }
    }

    /// `value` in the lane `distance` further on.
    pub fn shuffle(&self, ty: Type, value: &str, distance: i32) -> String {
        let (way, name) = (if distance < 0 { "up" } else { "down" }, self.scalar(ty).replace("unsigned ", "u"));
        fill(self.shuffles[ty.size() / 4], &[way, value, &distance.abs().to_string(), &name])
    }

    pub fn place(&self, coordinate: Coordinate, axis: usize) -> String {
        fill(self.places[coordinate as usize], &[["x", "y", "z"][axis], ["0", "1", "2"][axis]])
    }
}
