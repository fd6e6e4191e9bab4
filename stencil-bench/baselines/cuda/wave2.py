#!/usr/bin/env python3
"""Check and time wave2.cu, two fused steps of the eighth-order wave. Needs nvcc and CuPy."""

from concurrent.futures import ThreadPoolExecutor

import cupy as cp
import numpy as np
from measure import Grids, Launch, Size, build, ceil, ints, sustained

SHAPES = [(16, 16, 2, 3), (16, 32, 1, 3)]
W = np.array([-3 * 205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560], "f4")


def compiled(shape: Size) -> str:
    return build(dict(zip(("ACROSS", "DOWN", "ROWS", "AHEAD"), shape), KERNEL="wave2"))


def launcher(shape: Size, size: Size, chunks: int) -> Launch:
    across, down, rows, ahead = shape
    kernel, own, chunk = (
        cp.RawModule(path=compiled(shape)).get_function("wave2"),
        across * down * rows,
        ceil(size[0], chunks),
    )
    shared = 16 * (ahead * (across + 2) * (down * rows + 8) + (12 + 2 * ahead) * own)
    kernel.max_dynamic_shared_size_bytes = shared
    grid, weights = (
        (ceil(size[2], 4 * across - 8), ceil(size[1], down * rows - 8), ceil(size[0], chunk)),
        np.array([(W,)], [("w", "f4", 5)]),
    )
    return lambda a, b, m: kernel(
        grid, (across * down,), (a[1], a[0], m, b[0], b[1], *ints(*size, chunk), weights), shared_mem=shared
    )


def grids(size: Size) -> Grids:
    """Two pairs of (previous, u), and m; all zero on the border."""
    a, m = cp.zeros((2, *size), "f4"), cp.zeros(size, "f4")
    for grid, scale in (a[0], 1), (a[1], 1), (m, 0.1):
        grid[4:-4, 4:-4, 4:-4] = scale * cp.random.random([n - 8 for n in size], dtype="f4")
    return a, cp.zeros_like(a), m


def is_right(shape: Size) -> bool:
    a, b, m = grids(size := (61, 203, 404))
    launcher(shape, size, 3)(a, b, m)
    previous, u = a
    for _ in range(2):
        star = W[0] * u + sum(W[abs(d)] * cp.roll(u, d, axis) for axis in range(3) for d in range(-4, 5) if d)
        previous, u = u, 2 * u - previous + m * star
    return float(abs(b - cp.stack([previous, u])).max()) < 1e-4


if __name__ == "__main__":
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(compiled, SHAPES))
    data = grids(size := (768,) * 3)
    for shape in SHAPES:
        rates = {n: round(2 * 760**3 / 1e9 / sustained(launcher(shape, size, n), data)) for n in (3, 6, 9, 12)}
        print(shape, "right" if is_right(shape) else "WRONG", "by chunks:", rates, flush=True)
