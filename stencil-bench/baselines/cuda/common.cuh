// Shared by the hand-written kernels. Set with -D: REAL, R (radius), BOX (0: star), SYM (1: use
// the weights' mirror symmetry), STEPS (time steps per launch).
typedef REAL real;
constexpr int D = 2 * R + 1;
constexpr int LANE = 16 / sizeof(real);  // elements in one 16-byte access
struct alignas(16) Pack { real v[LANE]; };

template <bool B> struct Flag { static constexpr bool value = B; };

#define UNROLL _Pragma("unroll")

__device__ constexpr bool has(int dz, int dy, int dx) {
  return BOX || (dz != 0) + (dy != 0) + (dx != 0) <= 1;
}
__device__ constexpr int magnitude(int d) { return d < 0 ? -d : d; }

// Asynchronous 16-byte copy to shared memory; fills with zeros when `ok` is false.
__device__ inline void fetch(Pack* to, const real* from, bool ok) {
  unsigned slot = (unsigned)__cvta_generic_to_shared(to);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(slot), "l"(from),
               "r"(ok ? 16 : 0) : "memory");
}
__device__ inline void commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int Pending> __device__ inline void arrive() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

#ifdef V
// Completes row[R .. R+V) with R values from the lane on each side.
__device__ inline void widen(real (&row)[V + 2 * R]) {
  UNROLL for (int i = 0; i < R; ++i) {
    row[i] = __shfl_up_sync(~0u, row[V + i], 1);
    row[R + V + i] = __shfl_down_sync(~0u, row[R + i], 1);
  }
}
#endif
