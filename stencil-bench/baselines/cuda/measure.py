#!/usr/bin/env python3
"""Check and time the hand-written kernels on an NVIDIA GPU. Needs nvcc and CuPy.

    measure.py [SHAPES.json]    default: best.json, the best known shape of each case

The file maps a case's name to its stencil and to the kernel shapes to try.
"""

import json
import pathlib
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import cupy as cp
import numpy as np

Settings = dict[str, Any]  # the macros that a kernel is compiled with
Size = tuple[int, ...]
Grids = tuple[cp.ndarray, cp.ndarray, cp.ndarray]
Launch = Callable[[cp.ndarray, cp.ndarray, cp.ndarray], None]
Key = TypeVar("Key")

HERE = pathlib.Path(__file__).parent
BUILD = pathlib.Path(tempfile.mkdtemp())
SIZES = {2: (16384, 16384), 3: (768, 768, 768)}
CHECK_SIZES = {2: (301, 1103), 3: (61, 203, 405)}
TYPES = {"double": np.float64, "float": np.float32}
CHUNKS = {
    "lean2d": (15, 23, 31, 46, 62),
    "stream2d": (32, 48, 64, 128),
    "stream3d": (2, 3, 4, 6, 12),
    "march": (6, 12, 24, 48, 96, 192),
}
ARCH = f"-arch=sm_{cp.cuda.Device().compute_capability}"


def build(shape: Settings) -> str:
    path = BUILD / ("_".join(f"{k}{v}" for k, v in shape.items()) + ".cubin")
    if not path.exists():
        flags = [f"-D{k}={v}" for k, v in shape.items()]
        subprocess.run(
            ["nvcc", "-std=c++17", "-cubin", "-w", ARCH, *flags, "-o", path, HERE / f"{shape['KERNEL']}.cu"], check=True
        )
    return str(path)


def weights(stencil: Settings) -> np.ndarray:
    """Random positive weights that sum to one, as a by-value kernel argument."""
    rank, r = stencil["RANK"], stencil["R"]
    w = np.random.default_rng(1).uniform(0.5, 1.5, (2 * r + 1,) * rank)
    if not stencil["BOX"]:
        w *= (np.indices(w.shape) != r).sum(0) <= 1
    if stencil["SYM"]:
        for axis in range(rank):
            w = w + np.flip(w, axis)
    argument = np.zeros(1, [("w", TYPES[stencil["REAL"]], w.shape)])
    argument["w"] = w / w.sum()
    return argument


def grids(stencil: Settings, size: Size) -> Grids:
    """The two time levels and the wave's speed, with rows padded to 32 cells."""
    padded, dtype = (*size[:-1], ceil(size[-1], 32) * 32), TYPES[stencil["REAL"]]
    a = cp.random.random(padded, dtype=dtype)
    return a, a.copy(), -0.1 * cp.random.random(padded if stencil["WAVE"] else 1, dtype=dtype)


def ceil(n: int, d: int) -> int:
    return -(-n // d)


def ints(*values: int) -> tuple[np.int32, ...]:
    return tuple(np.int32(v) for v in values)


def plain(stencil: Settings, size: Size, block: Size) -> Launch:
    kernel = cp.RawModule(path=build({**stencil, "KERNEL": "plain"})).get_function("plain")
    nz, ny, nx = (1, *size)[-3:]
    grid, w = tuple(map(ceil, (nx, ny, nz), block)), weights(stencil)
    return lambda a, b, speed: kernel(grid, block, (a, b, *ints(nz, ny, nx, a.shape[-1]), speed, w))


def tuned(shape: Settings, size: Size, chunks: int) -> Launch:
    """A launcher for `shape`, with the slowest axis cut into `chunks` pieces."""
    module, w = cp.RawModule(path=build(shape)), weights(shape)
    lane, reach = 16 // np.dtype(TYPES[shape["REAL"]]).itemsize, shape["STEPS"] * shape["R"]
    grid: Size
    if shape["KERNEL"] == "march":
        kernel, chunk = module.get_function("march"), ceil(768, chunks)
        grid = (
            ceil(size[-1], lane * shape["ACROSS"]),
            ceil(size[1], shape["DOWN"]) if len(size) == 3 else 1,
            ceil(size[0], chunk),
        )
        return lambda a, b, speed: kernel(
            grid, (shape["ACROSS"], shape["DOWN"]), (a, b, *ints(*(1, *size)[-3:], a.shape[-1], chunk), speed, w)
        )
    kernel, chunk, shared = module.get_function("stream"), ceil(size[0], chunks), 0
    if shape["KERNEL"] == "lean2d":
        warps, size_of = shape["WARPS"], 16 // lane
        grid = (ceil(size[1], 32 * shape["V"] * warps - 2 * reach), ceil(size[0], chunk))
        shared = size_of * (160 * shape["V"] * warps + 4 * reach * shape["ROLL"] * (warps + 1))
        kernel.max_dynamic_shared_size_bytes = shared
        return lambda a, b, _: kernel(
            grid, (32 * warps,), (a, b, *ints(*size, a.shape[-1], chunk), w), shared_mem=shared
        )
    align = lane * (2 if len(size) == 2 else 1)
    across, chunks = ceil(size[-1], 32 * shape["V"] - 2 * ceil(reach, align) * align), ceil(size[0], chunk)
    if len(size) == 2:
        grid = (ceil(across * chunks, shape["WARPS"]),)
    else:
        grid = (across, ceil(size[1], shape["WARPS"] * shape["ROWS"] - 2 * reach), chunks)
        shared = 512 * shape["WARPS"] * (shape["AHEAD"] * shape["ROWS"] + 4 * shape["R"])
        kernel.max_dynamic_shared_size_bytes = shared
    return lambda a, b, _: kernel(
        grid, (32 * shape["WARPS"],), (a, b, *ints(*size, a.shape[-1], chunk), w), shared_mem=shared
    )


def is_right(stencil: Settings, shape: Settings) -> bool:
    """Does one launch equal STEPS plain steps, on a grid of odd sizes?"""
    size = CHECK_SIZES[stencil["RANK"]]
    a, b, speed = grids(stencil, size)
    got = b.copy()
    tuned(shape, size, 24 if shape["KERNEL"] == "march" else 3)(a, got, speed)
    for _ in range(shape["STEPS"]):
        plain(stencil, size, (32, 8, 1))(a, b, speed)
        a, b = b, a
    return float(abs(got - a)[..., : size[-1]].max()) < (1e-13 if stencil["REAL"] == "double" else 1e-5)


def seconds(
    launch: Launch, a: cp.ndarray, b: cp.ndarray, speed: cp.ndarray, launches: int = 6, repeats: int = 3
) -> float:
    """Median time of one launch, after a warm-up."""
    times = []
    for _ in range(repeats + 1):
        start, end = cp.cuda.Event(), cp.cuda.Event()
        start.record()
        for _ in range(launches):
            launch(a, b, speed)
            a, b = b, a
        end.record()
        end.synchronize()
        times.append(cp.cuda.get_elapsed_time(start, end) / 1e3 / launches)
    return float(np.median(times[1:]))


def sustained(launch: Launch, data: Grids) -> float:
    """Time of one launch as the median of five runs of about 80 ms: bursts run up to a tenth faster."""
    return seconds(launch, *data, launches=max(2, round(0.08 / seconds(launch, *data))), repeats=5)


def fastest(launchers: dict[Key, Launch], data: Grids) -> Key:
    return min(launchers, key=lambda key: seconds(launchers[key], *data))


def main() -> None:
    cases = json.loads(pathlib.Path(sys.argv[1] if sys.argv[1:] else HERE / "best.json").read_text())
    jobs = [{**c["stencil"], **s} for c in cases.values() for s in (*c["shapes"], {"KERNEL": "plain"})]
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(build, jobs))
    print(cp.cuda.runtime.getDeviceProperties(0)["name"].decode(), "- billions of cell updates per second")
    all_right = True
    for name, case in cases.items():
        stencil = case["stencil"]
        size = SIZES[stencil["RANK"]]
        cells, data = np.prod([n - 2 * stencil["R"] for n in size]) / 1e9, grids(stencil, size)
        copy = np.prod(size) / 1e9 / sustained(lambda a, b, _: cp.copyto(b, a), data)
        blocks = [(32, 8, 1), (128, 2, 1), (256, 1, 1)] + [(64, 2, 2), (32, 4, 4)] * (len(size) - 2)
        launchers = {block: plain(stencil, size, block) for block in blocks}
        simple = cells / sustained(launchers[fastest(launchers, data)], data)
        print(f"{name}: copy {copy:.0f}, plain {simple:.0f}")
        for own in case["shapes"]:
            shape = {**stencil, **own}
            right = is_right(stencil, shape)
            all_right &= right
            by_chunks = {n: tuned(shape, size, n) for n in CHUNKS[shape["KERNEL"]]}
            chunks = fastest(by_chunks, data)
            rate = cells * shape["STEPS"] / sustained(by_chunks[chunks], data)
            print(
                f"  {rate:5.0f}" if right else "  WRONG",
                *(f"{k}={v}" for k, v in own.items()),
                f"chunks={chunks}",
                flush=True,
            )
    sys.exit(not all_right)


if __name__ == "__main__":
    main()
