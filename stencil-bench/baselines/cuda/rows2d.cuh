// Shared by the 2-D kernels that walk down rows. Set with -D: V.
#include "common.cuh"
struct Weights { real w[D][D]; };

// What one input row adds to the output row dy above it, at column v.
__device__ inline real add_row(real sum, bool first, const real (&row)[V + 2 * R], int v, int dy,
                               const Weights& k) {
  if constexpr (SYM) {  // mirror rows produce the same expression, so it is computed once
    const real* w = k.w[R + magnitude(dy)] + R;
    real part = w[0] * row[R + v];
    UNROLL for (int dx = 1; dx <= R; ++dx)
      if (has(0, dy, dx)) part += w[dx] * (row[R + v - dx] + row[R + v + dx]);
    return first ? part : sum + part;
  }
  UNROLL for (int dx = -R; dx <= R; ++dx)
    if (has(0, dy, dx)) {
      sum = first ? k.w[R + dy][R + dx] * row[R + v + dx] : sum + k.w[R + dy][R + dx] * row[R + v + dx];
      first = false;
    }
  return sum;
}
