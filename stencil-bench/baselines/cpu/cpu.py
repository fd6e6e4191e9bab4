#!/usr/bin/env python3
"""Check and time Devito, pystencils and Halide on all cores. Needs gcc and g++.

Rates are medians, in billions of cell updates per second, without compiling or tuning.
Each sample is paired with a threaded copy of one grid, and `ratio` is rate / copy.
"""

import argparse
import functools
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

STEPS, COPIES, SAMPLES, THREADS = 24, 8, 3, len(os.sched_getaffinity(0))
SIZES, CHECK_SIZES = {2: (8192, 8192), 3: (384, 384, 384)}, {2: (601, 1103), 3: (107, 83, 45)}
CASES = ["star2d-r1", "box2d-r2", "star3d-r1", "box3d-r1", "wave3d-r4"]
LAPLACIAN = [3 * -205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560]
Run = Callable[[], np.ndarray]  # advances STEPS steps and returns the whole grid


class Case:
    def __init__(self, name: str, sizes: dict[int, tuple[int, ...]]) -> None:
        self.dim, self.r, self.wave = int(name[-5]), int(name[-1]), name.startswith("wave")
        self.shape, self.dtype = sizes[self.dim], np.dtype("f4" if self.wave else "f8")
        self.inner, self.centre = (slice(self.r, -self.r),) * self.dim, (0,) * self.dim
        groups: dict[Any, list[tuple[int, ...]]] = {}  # offsets that share a weight
        for o in itertools.product(range(-self.r, self.r + 1), repeat=self.dim):
            if name.startswith("box"):
                groups.setdefault(tuple(map(abs, o)), []).append(o)
            elif np.count_nonzero(o) <= 1:
                groups.setdefault(abs(sum(o)) if self.wave else o, []).append(o)
        rng = np.random.default_rng(0)
        w: Any = rng.uniform(0.5, 1.5, len(groups))
        w = [LAPLACIAN[k] for k in groups] if self.wave else w / (w @ [*map(len, groups.values())])
        self.terms = list(zip(map(float, w), groups.values()))
        self.u = rng.random(self.shape, self.dtype)  # the wave starts with u_prev = u
        self.m = 0.05 + 0.1 * rng.random(self.shape, self.dtype) if self.wave else self.u

    def update(self, at: Callable[..., Any], prev: Any, m: Any, const: Any = float) -> Any:
        first, *rest = (const(w) * sum(map(at, o[1:]), at(o[0])) for w, o in self.terms)
        return 2 * at(self.centre) - prev + m * sum(rest, first) if self.wave else sum(rest, first)

    def padded(self, data: np.ndarray) -> np.ndarray:
        """A copy with aligned interior rows, an odd pitch in cache lines and 32 spare slices."""
        line, (rows, *middle, width) = 64 // data.itemsize, self.shape
        shape = (rows + 64, *middle, (-(-width // line) | 1) * line)
        flat = np.zeros(np.prod(shape) + line, self.dtype)
        skip = (-flat.ctypes.data // data.itemsize - self.r) % line
        grid = flat[skip : skip - line].reshape(shape)[32:-32, ..., :width]
        grid[...] = data
        return grid


def numpy(c: Case) -> np.ndarray:
    u, prev = c.u.astype("f8"), c.u.astype("f8")
    for _ in range(STEPS):
        prev[c.inner] = c.update(
            lambda o, u=u: u[tuple(slice(c.r + d, n - c.r + d) for d, n in zip(o, c.shape))],
            prev[c.inner],
            c.m[c.inner],
        )
        u, prev = prev, u
    return u


def devito(c: Case, rows: int) -> Run:
    """Autotuned blocks in 3D. Devito does not block 2D loops unless given a strip of `rows`."""
    import devito as dv

    dv.configuration["autopadding"] = True
    grid = dv.Grid(c.u[c.inner].shape, dtype=c.dtype.type)  # the halo holds the fixed cells
    u = dv.TimeFunction(name="u", grid=grid, space_order=c.r)  # two buffers: the wave is in place
    m, t, xs = dv.Function(name="m", grid=grid, space_order=c.r), grid.stepping_dim, grid.dimensions
    u.data_with_halo[:], m.data_with_halo[:] = c.u, c.m
    new = c.update(lambda o: u[(t, *(x + d for x, d in zip(xs, o)))], u.forward, m)
    op = dv.Operator(dv.Eq(u.forward, new), opt=("advanced", {"blockinner": rows > 0}))
    tuned = {"x0_blk0_size": rows, "y0_blk0_size": grid.shape[1]} if rows else {}
    if c.dim == 3:
        args = op.arguments(time_M=STEPS - 1, autotune=("aggressive", "destructive"))
        tuned = {k: args[k] for k in ("x0_blk0_size", "y0_blk0_size")}
        u.data_with_halo[:] = c.u
    return lambda: (op.apply(time_M=STEPS - 1, **tuned), np.asarray(u.data_with_halo[0]))[1]


def pystencils(c: Case, block: int, intrinsics: bool) -> Run:
    import pystencils as ps

    a, b, m = c.padded(c.u), c.padded(c.u), c.padded(c.m) if c.wave else None
    src, dst, speed = (ps.Field.create_from_numpy_array(n, a) for n in ("src", "dst", "m"))
    compiler = ps.jit.cpu.GccInfo(extra_cxxflags=["-mprefer-vector-width=512"])
    cfg = ps.CreateKernelConfig(
        target=ps.Target.CurrentCPU, default_dtype=c.dtype.name, ghost_layers=c.r, jit=ps.jit.CpuJit(compiler)
    )
    cfg.cpu.openmp.enable, cfg.cpu.vectorize.enable = True, intrinsics
    cfg.cpu.loop_blocking = (None, block, None)[: c.dim] if block else None
    new = c.update(lambda o: src[o], dst.center, speed.center)
    kernel = ps.create_kernel(ps.Assignment(dst.center, new), cfg).compile()

    def run() -> np.ndarray:
        for old, out in [(a, b), (b, a)] * (STEPS // 2):
            kernel(src=old, dst=out, m=m)
        return a

    return run


def halide(c: Case, fused: int, tile: int, strip: int, unroll: int) -> Run:
    """Overlapped tiles of `fused` steps; in 3D each step slides down the outer axis."""
    import halide as hl

    kind, lanes = hl.Float(8 * c.dtype.itemsize), 64 // c.dtype.itemsize
    to, so, xi, yi, *xs = (hl.Var() for _ in range(4 + c.dim))
    prev, u, m = (hl.ImageParam(kind, c.dim, n) for n in ("prev", "u", "m"))
    inside = hl.Expr(True)
    for x, n in zip(xs, c.shape[::-1]):
        inside = inside & (x >= c.r) & (x < n - c.r)
    fs, out, both = [prev, u], hl.Func(), c.wave and fused > 1
    for step in range(fused):
        new = c.update(
            lambda o: fs[-1][[x + d for x, d in zip(xs, o[::-1])]], fs[-2][xs], m[xs], hl.f32 if c.wave else hl.f64
        )
        fs.append(hl.Func())
        fs[-1][xs] = new if step == fused - 1 else hl.select(inside, hl.likely(new), fs[-2][xs])
    out[xs] = (fs[-2][xs], fs[-1][xs]) if both else fs[-1][xs]
    tail = hl.TailStrategy.ShiftInwards if fused > 1 else hl.TailStrategy.GuardWithIf
    out.tile(xs[-2], xs[-1], to, so, xs[-2], xs[-1], tile, strip, tail).parallel(to).parallel(so)
    for f in fs[2:-1]:
        f.store_at(out, to).compute_at(out, xs[-1] if c.dim == 3 else to)
        f.align_storage(xs[0], lanes)
    for f in [*fs[2:-1], out]:
        f.tile(xs[0], xs[1], xi, yi, lanes, unroll, tail).vectorize(xi).unroll(yi)
    call = out.compile_to_callable([prev, u, m] if c.wave else [u])

    def buffer(grid: np.ndarray, margin: int) -> Any:  # select() discards what margins yield
        shape = [n + 2 * margin for n in grid.shape]
        assert grid.base is not None
        start = grid.ctypes.data - margin * sum(grid.strides) - grid.base.ctypes.data
        view = hl.Buffer(np.ndarray(shape, c.dtype, grid.base, start, grid.strides))
        view.set_min([-margin] * c.dim)
        return view

    grids = [c.padded(g) for g in [c.u] * (4 if both else 2) + [c.m] * c.wave]
    ins, outs = [buffer(g, 30) for g in grids], [buffer(g, -c.r) for g in grids]
    calls = (
        [[*ins[:2], ins[4], *outs[2:4]], [*ins[2:], *outs[:2]]]
        if both
        else [[*ins, outs[0]], [ins[1], ins[0], ins[2], outs[1]]]
        if c.wave
        else [[ins[1], outs[0]], [ins[0], outs[1]]]
    )
    return lambda: ([call(*args) for args in calls * (STEPS // fused // 2)], grids[1])[1]


# Each peer's arguments, in the order of CASES: the fastest found on two Zen 5 cores.
PEERS: dict[str, list[tuple[int, ...]]] = {
    "devito": [(64,), (64,), (0,), (0,), (0,)],
    "pystencils": [(0, True), (0, True), (32, False), (16, True), (32, False)],
    "halide": [(12, 256, 128, 4), (6, 256, 128, 4), (3, 64, 96, 4), (1, 32, 96, 1), (1, 32, 96, 1)],
}


def seconds(run: Callable[[], Any]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def measure(peer: str, name: str) -> dict[str, Any]:
    c, small, build = Case(name, SIZES), Case(name, CHECK_SIZES), globals()[peer]
    best = PEERS[peer][CASES.index(name)]
    error = float(np.abs(build(small, *best)() - numpy(small)).max())
    if not error < (1e-4 if c.wave else 1e-12):
        raise SystemExit(f"{peer} {name} {best}: differs from NumPy by {error}")
    run, parts = build(c, *best), [np.array_split(g, THREADS) for g in (c.u.copy(), c.u)]

    def copy(core: int, target: np.ndarray, source: np.ndarray) -> None:
        os.sched_setaffinity(0, {core})
        for _ in range(COPIES):
            np.copyto(target, source)

    with ThreadPoolExecutor(THREADS) as pool:
        pair = run, lambda: list(pool.map(copy, os.sched_getaffinity(0), *parts))
        times = np.array([[seconds(f) for f in pair] for _ in range(SAMPLES)])
    rate, ceiling = ([STEPS * c.u[c.inner].size, COPIES * c.u.size] / times / 1e9).T
    return {
        "case": name,
        "peer": peer,
        "rate": np.median(rate),
        "min": rate.min(),
        "max": rate.max(),
        "copy": np.median(ceiling),
        "ratio": np.median(rate / ceiling),
        "error": error,
        "options": best,
    }


def isolated(code: str) -> Any:
    """Evaluate `code` in a fresh process with empty caches and huge pages for every peer."""
    with tempfile.TemporaryDirectory() as cache:
        env = dict(
            os.environ,
            TMPDIR=cache,
            XDG_CACHE_HOME=cache,
            OMP_NUM_THREADS=str(THREADS),
            HL_NUM_THREADS=str(THREADS),
            DEVITO_LANGUAGE="openmp",
            DEVITO_LOGGING="ERROR",
            GLIBC_TUNABLES="glibc.malloc.hugetlb=1",
        )
        command = [sys.executable, "-Bc", f"from cpu import *; print(json.dumps({code}))"]
        return json.loads(subprocess.check_output(command, env=env, cwd=sys.path[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--json", action="store_true", help="JSON to stdout, the table to stderr")
    args, rows, cold = parser.parse_args(), [], {}
    table = sys.stderr if args.json else sys.stdout
    for peer in args.peers if CASES[0] in args.cases else []:
        first = f"{peer}(Case(CASES[0], CHECK_SIZES), *{PEERS[peer][0]})().sum()"
        cold[peer] = seconds(functools.partial(isolated, first))
        print(f"{peer}: {cold[peer]:.1f} s from a cold start to a first result", file=table)
    print("case       peer         rate  (min-max)     copy ratio  error  options", file=table)
    for name, peer in itertools.product(args.cases, args.peers):
        rows.append(isolated(f"measure({peer!r}, {name!r})"))
        print(
            "{case:10} {peer:10} {rate:6.2f} ({min:5.2f}-{max:5.2f}) {copy:5.2f} {ratio:5.2f} "
            "{error:6.0e}  {options}".format(**rows[-1]),
            file=table,
            flush=True,
        )
    if args.json:
        print(json.dumps({"threads": THREADS, "steps": STEPS, "results": rows, "cold_seconds": cold}))


if __name__ == "__main__":
    main()
