// The microbenchmarks. `source.rs` defines the words in capitals for each dialect.
//
// Every kernel takes the same arguments. What it computes goes to `sink` only if it happens to be `n`, which no
// compiler can rule out. The bits of PARTS choose among the kernels, so that those can be compiled in parallel.

#ifndef PARTS
#define PARTS (~0)
#endif

#define KERNEL(name) ENTRY name(GLOBAL const uint4* RESTRICT from, GLOBAL uint4* RESTRICT to, \
                                GLOBAL unsigned* RESTRICT sink, unsigned repeats, unsigned n)
#define REPEAT for (unsigned iteration = 0; iteration < repeats; iteration++)
#define EACH(k, count) _Pragma("unroll") for (int k = 0; k < count; k++)
#define KEEP(value) if ((value) == n) sink[1] = n
#define MIX(pack) (pack.x ^ pack.y ^ pack.z ^ pack.w)

#if PARTS & 1
KERNEL(empty) {}

// Each block moves PACKS packs of 16 bytes for each thread.
KERNEL(copy) {
  const unsigned first = BLOCK * (PACKS * THREADS) + THREAD;
  uint4 packs[PACKS];
  EACH(k, PACKS) packs[k] = from[first + k * THREADS];
  EACH(k, PACKS) to[first + k * THREADS] = packs[k];
}

// Reads PACKS packs in each repeat, and starts again at `first` when it has passed `n`.
#define READ(LOAD, packs, first, stride) \
  unsigned at = first, mixed = 0; \
  REPEAT { \
    EACH(k, PACKS) { const uint4 pack = LOAD(packs + at + k * THREADS); mixed ^= MIX(pack); } \
    at = at + stride < n ? at + stride : first; \
  } \
  KEEP(mixed);

#define PLAIN(address) (*(address))

// No two blocks read the same pack.
KERNEL(read_l2) { READ(PAST_L1, from, BLOCK * (PACKS * THREADS) + THREAD, BLOCKS * (PACKS * THREADS)) }

KERNEL(read_read_only) { READ(READ_ONLY, from, THREAD, PACKS * THREADS) }

KERNEL(read_shared) {
  SHARED uint4 tile[2 * PACKS * THREADS];
  EACH(k, 2 * PACKS) tile[THREAD + k * THREADS] = from[THREAD + k * THREADS];
  BARRIER;
  READ(PLAIN, tile, THREAD, PACKS * THREADS)
}

// Joins `n` cache lines in a ring. The step is a prime, and too long for a prefetcher.
KERNEL(link) {
  const unsigned line = BLOCK * THREADS + THREAD;
  if (line < n) to[line * LINE].x = (line + 7919) % n * (4 * LINE);
  if (line == 0) sink[0] = 0;
}

// Goes on from where the last launch stopped, so that it meets no line early.
KERNEL(chase) {
  if (THREAD == 0) {
    unsigned at = sink[0];
    REPEAT at = READ_ONLY(&((GLOBAL const unsigned*)from)[at]);
    sink[0] = at;
  }
}

KERNEL(chase_shared) {
  SHARED unsigned next[THREADS];
  next[THREAD] = (THREAD + n) % THREADS;
  BARRIER;
  if (THREAD == 0) {
    unsigned at = 0;
    REPEAT at = next[at];
    KEEP(at);
  }
}

// A block is one warp, as in the generated kernels that have to do without shuffles.
#define SHUFFLES(name, count) KERNEL(name) { \
  SHARED unsigned transit[count * LANES]; \
  unsigned words[count], mixed = 0; \
  EACH(k, count) words[k] = THREAD * n + k; \
  REPEAT { TO_NEXT_LANE(words, count, transit) } \
  EACH(k, count) mixed += words[k]; \
  KEEP(mixed); \
}

SHUFFLES(shuffle_batch, BATCH)
SHUFFLES(shuffle_one, 1)

KERNEL(wait) {
  REPEAT { BARRIER; }
}
#endif

// A chain is two numbers, each made from the other in turn: `steps` times in a repeat.
#define CHAINS_OF(count, T, STEP, steps) { \
  T x[count], y[count], sum = 0; \
  EACH(k, count) { x[k] = (T)(THREAD + k + n + 1); y[k] = (T)(THREAD + 3 * k + repeats); } \
  REPEAT EACH(pair, steps / 2) { \
    EACH(k, count) STEP(x[k], y[k]); \
    EACH(k, count) STEP(y[k], x[k]); \
  } \
  EACH(k, count) sum += x[k] + y[k]; \
  KEEP(sum); \
}

// Unless `n` is 1, every thread follows CHAINS chains; then one thread follows one.
#define ARITHMETIC(name, T, STEP, steps) KERNEL(name) { \
  const T a = (T)(n + 2) / (T)(n + 5), b = (T)(n + 7); \
  if (n != 1) CHAINS_OF(CHAINS, T, STEP, steps) else if (THREAD == 0) CHAINS_OF(1, T, STEP, steps) \
}

#define MULTIPLY_ADD(to, from) to = fma(from, a, b)
#define ADD(to, from) to += from
#define DIVIDE(to, from) to = b / from

#if PARTS & 2
ARITHMETIC(multiply_add_f32, float, MULTIPLY_ADD, QUICK_STEPS)
ARITHMETIC(divide_f32, float, DIVIDE, SLOW_STEPS)
#endif
#if PARTS & 4
ARITHMETIC(add, unsigned, ADD, QUICK_STEPS)
#endif
#if PARTS & 8 && HAS_F64
ARITHMETIC(multiply_add_f64, double, MULTIPLY_ADD, QUICK_STEPS)
ARITHMETIC(divide_f64, double, DIVIDE, SLOW_STEPS)
#endif
