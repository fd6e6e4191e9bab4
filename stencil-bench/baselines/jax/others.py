"""The twins of the applications from materials, medicine, finance, vision and glaciology."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from common import Call, State, cut, pad, probed
from jax import Array, lax


def dendrite(scale: str) -> Call:
    n, steps = {"tiny": (16, 3), "cpu": (1024, 100), "gpu": (4096, 1000)}[scale]
    dx, dt = 0.03, 1e-4

    def slopes(f: Array) -> tuple[Array, Array]:
        return 0.5 * (f[2:, 1:-1] - f[:-2, 1:-1]), 0.5 * (f[1:-1, 2:] - f[1:-1, :-2])

    def laplace(f: Array) -> Array:
        return f[2:, 1:-1] + f[:-2, 1:-1] + f[1:-1, 2:] + f[1:-1, :-2] - 4 * f[1:-1, 1:-1]

    def step(_: int, state: State) -> State:
        phase, heat = state
        wide, inner = jnp.pad(phase, 2, "wrap"), (slice(1, -1),) * 2
        gy, gx = slopes(wide)
        angle = 6 * jnp.arctan2(gy, gx)
        width = 0.01 * (1 + 0.02 * jnp.cos(angle))
        square, twist = width * width, width * -6 * 0.01 * 0.02 * jnp.sin(angle)
        sy, sx = slopes(square)
        surface = slopes(twist * gx)[0] - slopes(twist * gy)[1] + sy * gy[inner] + sx * gx[inner]
        surface += square[inner] * laplace(wide[inner])
        drive = 0.9 / np.pi * jnp.arctan(10 * (1 - heat))
        change = dt / 3e-4 * (surface / dx**2 + phase * (1 - phase) * (phase - 0.5 + drive))
        return phase + change, heat + dt / dx**2 * laplace(jnp.pad(heat, 1, "wrap")) + 1.8 * change

    @jax.jit
    def grow(phase: Array) -> Array:
        return lax.fori_loop(0, steps, step, (phase, jnp.zeros_like(phase)))[0].sum()

    away = (jnp.arange(n) % 128 - 8) ** 2
    return partial(grow, (away[:, None] + away < 20).astype(jnp.float32))


def heart(scale: str) -> Call:
    n, steps = {"tiny": (10, 12), "cpu": (128, 100), "gpu": (320, 1000)}[scale]
    dt = 0.1

    @jax.jit
    def beat(tissue: Array) -> State:
        z, y, x = (lax.broadcasted_iota(jnp.float32, tissue.shape, axis) for axis in range(3))

        def inflow(v: Array, axis: int) -> Array:
            is_open = (cut(tissue, axis, 0, -1) == 1) & (cut(tissue, axis, 1, None) == 1)
            return jnp.diff(pad(jnp.where(is_open, jnp.diff(v, axis=axis), 0), axis, (1, 1)), axis=axis)

        def step(state: State, t: Array) -> State:
            v, gate, fired = state
            v += jnp.where((t % 400 < 10) & (z < n // 4), 0.05 * tissue.astype(jnp.float32), 0)
            current = 0.1 * sum(inflow(v, axis) for axis in range(3))
            new = v + current + dt * (gate * v * v * (1 - v) / 0.3 - v / 6)
            opened = 1 / (1 + jnp.exp((v - 0.13) / 0.01))
            gate = opened + (gate - opened) * jnp.exp(-dt / (150 - 30 * opened))
            fired = jnp.where((v < 0.5) & (new >= 0.5), dt * t.astype(jnp.float32), fired)
            return (new, gate, fired), (current / jnp.sqrt((z + 10) ** 2 + y**2 + x**2)).sum()

        zero = jnp.zeros(tissue.shape, jnp.float32)
        return lax.scan(step, (zero, zero + 1, zero - 1), jnp.arange(steps))

    away = (2 * jnp.arange(n) - n) ** 2
    square = away[:, None, None] + away[:, None] + away
    tissue = ((square >= n * n // 3) & (square < n * n)).astype(jnp.uint8)
    return probed(partial(beat, tissue), lambda end: (end[1] ** 2).sum())


def basket(scale: str) -> Call:
    jax.config.update("jax_enable_x64", True)
    count, n, steps = {"tiny": (2, 9, 3), "cpu": (16, 257, 50), "gpu": (256, 257, 200)}[scale]
    dx, dt = 4 / (n - 1), 1 / steps
    diffusion, drift = 0.045 * dt / dx**2, 0.5 * (0.05 - 0.045) * dt / dx
    low, own, high = diffusion - drift, -2 * diffusion - 0.025 * dt, diffusion + drift
    pivots = [0.0]
    for _ in range(n):
        pivots.append(1 / (1 - 0.5 * own - 0.25 * low * high * pivots[-1]))

    @jax.jit
    def price(strikes: Array, prices: Array, pivots: Array) -> Array:
        payoff = jnp.maximum(strikes[:, None, None] - 0.5 * (prices[:, None] + prices), 0)

        def solve(d: Array, axis: int) -> Array:
            d = jnp.moveaxis(d, axis, 0)
            zero = jnp.zeros_like(d[0])
            d = lax.scan(lambda x, row: ((row[0] + 0.5 * low * x) * row[1],) * 2, zero, (d, pivots))[1]
            d = lax.scan(lambda x, row: (row[0] + 0.5 * high * row[1] * x,) * 2, zero, (d, pivots), reverse=True)[1]
            return jnp.moveaxis(d, 0, axis)

        def step(_: int, v: Array) -> Array:
            w = jnp.pad(v, [(0, 0), (1, 1), (1, 1)], "edge")
            d = low * (w[:, :-2, 1:-1] + w[:, 1:-1, :-2]) + 2 * own * v + high * (w[:, 2:, 1:-1] + w[:, 1:-1, 2:])
            d += 0.25 * diffusion * (w[:, 2:, 2:] - w[:, :-2, 2:] - w[:, 2:, :-2] + w[:, :-2, :-2])
            return jnp.maximum(v + solve(solve(d, 1), 2), payoff)

        return lax.fori_loop(0, steps, step, payoff)

    inputs = 0.8 + 0.4 * jnp.arange(count) / count, jnp.exp(dx * jnp.arange(n) - 2), jnp.array(pivots[1:])
    return probed(partial(price, *inputs), lambda v: v[count // 2, n // 2, n // 2])


def optical_flow(scale: str) -> Call:
    shape, warps, iterations = {"tiny": ((9, 20), 2, 3), "cpu": ((540, 960), 5, 50), "gpu": ((2160, 3840), 10, 100)}[
        scale
    ]
    theta = 0.3

    @jax.jit
    def track(first: Array, second: Array) -> Array:
        def warp(_: int, state: State) -> State:
            flow = state[0]
            positions = list(jnp.indices(shape, jnp.float32) + flow)
            warped = jax.scipy.ndimage.map_coordinates(second, positions, 1, "nearest")
            wide = jnp.pad(warped, 1, "edge")
            slope = 0.5 * jnp.stack([wide[2:, 1:-1] - wide[:-2, 1:-1], wide[1:-1, 2:] - wide[1:-1, :-2]])
            offset = warped - first - slope[0] * flow[0] - slope[1] * flow[1]

            def step(_: int, state: State) -> State:
                flow, dual = state
                error = offset + slope[0] * flow[0] + slope[1] * flow[1]
                pull = jnp.clip(error / (slope[0] ** 2 + slope[1] ** 2 + 1e-9), -0.15 * theta, 0.15 * theta)
                divergence = sum(jnp.diff(pad(dual[a], a + 1, (1, 0)), axis=a + 1) for a in range(2))
                flow += theta * divergence - pull * slope
                gradient = [jnp.diff(pad(flow, a, (0, 1), "edge"), axis=a) for a in (1, 2)]
                scale = 1 + 0.25 / theta * jnp.sqrt(gradient[0] ** 2 + gradient[1] ** 2)
                return flow, [(p + 0.25 / theta * g) / scale for p, g in zip(dual, gradient)]

            return lax.fori_loop(0, iterations, step, state)

        zero = jnp.zeros((2, *shape), jnp.float32)
        return lax.fori_loop(0, warps, warp, (zero, [zero, zero]))[0][1].mean()

    def picture(shift: float) -> Array:
        y, x = np.indices(shape)
        moved = x - shift * (1 + 0.5 * np.sin(0.01 * y))
        return jnp.asarray(100 * np.sin(0.2 * moved) * np.cos(0.15 * y) + 20 * np.sin(0.05 * (moved + y)), jnp.float32)

    return partial(track, picture(0), picture(1))


def glacier(scale: str) -> Call:
    jax.config.update("jax_enable_x64", True)
    n, steps = {"tiny": (14, 4), "cpu": (512, 200), "gpu": (2048, 2000)}[scale]
    dx = 200.0

    def between(f: Array, axis: int) -> Array:
        return 0.5 * (cut(f, axis, 0, -1) + cut(f, axis, 1, None))

    @jax.jit
    def flow(ice: Array, bed: Array, glen: float) -> Array:
        def step(_: int, ice: Array) -> Array:
            surface = bed + ice
            down, along = jnp.diff(surface, axis=0), jnp.diff(surface, axis=1)
            slope = jnp.hypot(between(down, 1), between(along, 0)) / dx
            diffusivity = 2.8e-5 * between(between(ice, 0), 1) ** (glen + 2) * slope ** (glen - 1)
            dt = jnp.minimum(dx * dx / (12.1 * jnp.maximum(diffusivity.max(), 1)), 0.1)
            inflow = jnp.diff(between(diffusivity, 1) * down[:, 1:-1], axis=0)
            inflow += jnp.diff(between(diffusivity, 0) * along[1:-1], axis=1)
            snow = jnp.minimum(0.01 * (surface[1:-1, 1:-1] - 2000), 2)
            return ice.at[1:-1, 1:-1].set(jnp.maximum(ice[1:-1, 1:-1] + dt * (inflow / dx**2 + snow), 0))

        return lax.fori_loop(0, steps, step, ice).sum()

    bed = 2000 + 800 * jnp.sin(0.03 * jnp.arange(n))[:, None] * jnp.cos(0.02 * jnp.arange(n))
    return partial(flow, jnp.maximum(0.4 * (bed - 2000), 0), bed, 3.0)
