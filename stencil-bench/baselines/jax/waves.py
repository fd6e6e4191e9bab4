"""The twins of the applications that propagate waves."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from common import Call, State
from jax import Array, lax

f32 = jnp.float32
D2 = [-205 / 72, 1.6, -0.2, 8 / 315, -1 / 560]

Points = tuple[tuple[Array, ...], Array]
Slabs = dict[tuple[int, int, int], Array]


def taps(f: Array, axis: int, weights: dict[int, float]) -> Array:
    """The sum of w * f[i + offset] along an axis, with zeros outside."""
    lo, hi, n = max(0, -min(weights)), max(0, max(weights)), f.shape[axis]
    g = jnp.pad(f, [(lo, hi) if a == axis else (0, 0) for a in range(f.ndim)])
    return sum(w * lax.slice_in_dim(g, lo + o, lo + o + n, axis=axis) for o, w in weights.items())


def laplace8(f: Array) -> Array:
    return sum(taps(f, a, {o: D2[abs(o)] for o in range(-4, 5)}) for a in range(f.ndim))


def along(v: Array, axis: int, rank: int = 3) -> Array:
    return v.reshape([-1 if a == axis else 1 for a in range(rank)])


def ricker(steps: int) -> Array:
    phase = (np.pi * (np.arange(steps) * 0.03 - 1)) ** 2
    return jnp.asarray((1 - 2 * phase) * np.exp(-phase), f32)


def points(positions: list[list[float]]) -> Points:
    """Indices and multilinear weights of the cells around each position."""
    x = np.asarray(positions, float)[:, None, :]
    cell = np.floor(x).astype(np.int32) + np.array(list(itertools.product([0, 1], repeat=x.shape[-1])), np.int32)
    indices = tuple(jnp.asarray(c) for c in np.moveaxis(cell, -1, 0))
    return indices, jnp.asarray(np.prod(1 - abs(x - cell), -1), f32)


def sample(u: Array, p: Points) -> Array:
    return (u[p[0]] * p[1]).sum(-1)


def spread(u: Array, p: Points, value: Array) -> Array:
    return u.at[p[0]].add(value * p[1])


def offsets(count: int, n: int, layer: int) -> np.ndarray:
    return layer + (n - 1 - 2 * layer) * (np.arange(count) + 0.5) / count


def carpet(z: float, n: int, layer: int) -> Points:
    return points([[z, y, x] for y in offsets(32, n, layer) for x in offsets(32, n, layer)])


def damping(shape: tuple[int, ...], layer: int) -> Array:
    def depth(n: int) -> Array:
        i = jnp.arange(n)
        return (jnp.maximum(jnp.maximum(layer - i, i - (n - 1 - layer)), 0).astype(f32) / layer) ** 2

    return 0.1 * sum(along(depth(n), a, len(shape)) for a, n in enumerate(shape))


def beds(n: int) -> Array:
    return jnp.broadcast_to(along((4 * jnp.arange(n) // n).astype(f32), 0), (n, n, n))


def acoustic(scale: str) -> Call:
    n, layer, steps = {"tiny": (12, 2, 6), "cpu": (256, 20, 64), "gpu": (768, 40, 200)}[scale]
    source, receivers = points([[layer + 4.5, n / 2 - 0.3, n / 2 + 0.2]]), carpet(layer + 2.25, n, layer)

    @jax.jit
    def shoot(m: Array, damp: Array, wavelet: Array) -> Array:
        def step(state: State, w: Array) -> State:
            u, previous = state
            new = spread((2 * u - (1 - damp) * previous + m * laplace8(u)) / (1 + damp), source, w)
            return (new, u), sample(new, receivers)

        # Unrolled by two, so that XLA need not copy the exchanged buffers.
        return (lax.scan(step, (jnp.zeros_like(m),) * 2, wavelet, unroll=2)[1] ** 2).sum()

    m = (0.2 + 0.05 * beds(n)) ** 2
    return partial(shoot, m, damping((n,) * 3, layer), ricker(steps))


def anisotropic(scale: str) -> Call:
    n, layer, steps = {"tiny": (10, 2, 5), "cpu": (160, 20, 40), "gpu": (512, 40, 200)}[scale]
    source, receivers = points([[layer + 4.5, n / 2 - 0.3, n / 2 + 0.2]]), carpet(layer + 2.25, n, layer)

    def d1(f: Array, a: int) -> Array:
        return taps(f, a, {-2: 1 / 12, -1: -8 / 12, 1: 8 / 12, 2: -1 / 12})

    @jax.jit
    def shoot(m: Array, damp: Array, epsilon: Array, delta: Array, theta: Array, phi: Array, wavelet: Array) -> Array:
        theta, phi = jnp.pad(theta, 2, "edge"), jnp.pad(phi, 2, "edge")
        axis = [jnp.cos(theta), jnp.sin(theta) * jnp.sin(phi), jnp.sin(theta) * jnp.cos(phi)]
        root = jnp.sqrt(1 + 2 * delta)

        def rotated(f: Array) -> Array:
            g = sum(axis[a] * d1(jnp.pad(f, 2), a) for a in range(3))
            return jnp.asarray(sum(d1(axis[a] * g, a) for a in range(3)))[2:-2, 2:-2, 2:-2]

        def step(state: State, w: Array) -> State:
            p, previous = state
            across, axial = laplace8(p[0]) - rotated(p[0]), rotated(p[1])
            pull = [(1 + 2 * epsilon) * across + root * axial, root * across + axial]
            new = [
                spread((2 * u - (1 - damp) * o + m * f) / (1 + damp), source, w) for u, o, f in zip(p, previous, pull)
            ]
            return (new, p), sample(new[0], receivers) + sample(new[1], receivers)

        return (lax.scan(step, ([jnp.zeros_like(m)] * 2,) * 2, wavelet, unroll=2)[1] ** 2).sum()

    bed, ramp = beds(n), jnp.arange(n, dtype=f32) / n
    theta, phi = (jnp.broadcast_to(a, bed.shape) for a in (along(0.2 + 0.5 * ramp, 2), along(0.1 + 0.4 * ramp, 1)))
    medium = (0.2 + 0.03 * bed) ** 2, damping(bed.shape, layer), 0.1 + 0.04 * bed, 0.05 + 0.02 * bed, theta, phi
    return partial(shoot, *medium, ricker(steps))


def maxwell(scale: str) -> Call:
    n, w, steps = {"tiny": (10, 2, 8), "cpu": (192, 10, 30), "gpu": (512, 10, 250)}[scale]
    dt, frequencies = 0.5, 8
    epsilon, loss = np.array([1, 2.1, 12.1, 4]), np.array([0, 0, 0, 0.05])
    keep, gain = jnp.asarray((1 - loss) / (1 + loss), f32), jnp.asarray(dt / epsilon / (1 + loss), f32)
    decay_e, decay_h = (
        jnp.asarray(np.exp(-1.6 * (abs(np.arange(2 * w) + half - w + 0.25) / w) ** 3), f32) for half in (0, 0.5)
    )
    omega = 0.1 + 0.02 * jnp.arange(frequencies, dtype=f32)
    terms = [(c, (c + 1 + k) % 3, (c + 2 - k) % 3, 1 - 2 * k) for c in range(3) for k in range(2)]

    def slab(a: int, side: int) -> tuple[slice, ...]:
        return tuple(slice(side * (n - w), side * (n - w) + w) if b == a else slice(None) for b in range(3))

    def update(
        f: list[Array],
        other: list[Array],
        psi: Slabs,
        weights: dict[int, float],
        decay: Array,
        keep: Array | float,
        gain: Callable[[Any], Array | float],
    ) -> tuple[list[Array], Slabs]:
        d = {(c, a): taps(other[q], a, weights) for c, a, q, _ in terms}
        f = [keep * f[c] + gain(...) * (d[c, (c + 1) % 3] - d[c, (c + 2) % 3]) for c in range(3)]
        psi = dict(psi)
        for (c, a, _, sign), side in itertools.product(terms, range(2)):
            b, part = along(decay[side * w : side * w + w], a), slab(a, side)
            psi[c, a, side] = b * psi[c, a, side] + (b - 1) * d[c, a][part]
            added = f[c][part] + sign * gain(part) * psi[c, a, side]
            f[c] = lax.dynamic_update_slice(f[c], added, [s.start or 0 for s in part])
        return f, psi

    @jax.jit
    def simulate(material: Array, pulse: Array) -> Array:
        def step(t: int, state: State) -> State:
            e, h, psi_e, psi_h, dft = state
            h, psi_h = update(h, e, psi_h, {0: -1, 1: 1}, decay_h, 1, lambda part: -dt)
            e, psi_e = update(e, h, psi_e, {-1: -1, 0: 1}, decay_e, keep[material], lambda part: gain[material[part]])
            e[1] = e[1].at[n // 2, n // 2, n // 2].add(pulse[t])
            tangential = jnp.stack([f[n // 2 + 3] for f in (e[1], e[2], h[1], h[2])])
            return e, h, psi_e, psi_h, dft + along(jnp.exp(-1j * omega * t), 0, 4) * tangential

        zero = jnp.zeros((n, n, n), f32)
        psi = {(c, a, side): zero[slab(a, side)] for c, a, _, _ in terms for side in range(2)}
        dft = lax.fori_loop(
            0, steps, step, ([zero] * 3, [zero] * 3, psi, psi, jnp.zeros((frequencies, 4, n, n), jnp.complex64))
        )[-1]
        return (abs(dft) ** 2).sum()

    x, y, z = (along(8 * jnp.arange(n) // n, a) for a in range(3))
    material = jnp.where(
        z < 3, 1, jnp.where((z == 3) & ((y == 3) | (y == 4)), 2, jnp.where((x == 5) & (y == 5) & (z == 4), 3, 0))
    )
    return partial(simulate, material.astype(jnp.uint8), ricker(steps))


def schrodinger(scale: str) -> Call:
    jax.config.update("jax_enable_x64", True)
    n, steps = {"tiny": (16, 3), "cpu": (2048, 90), "gpu": (8192, 400)}[scale]
    g, dt = 0.5, 0.1

    @jax.jit
    def evolve(psi: Array, v: Array) -> Array:
        def rate(f: Array) -> Array:
            p = jnp.pad(f, 2, "wrap")
            near, far = (sum(p[o : o + n, 2:-2] + p[2:-2, o : o + n] for o in (2 - r, 2 + r)) for r in (1, 2))
            return -1j * (-0.5 * (-5 * f + 4 / 3 * near - far / 12) + (v + g * (f.real**2 + f.imag**2)) * f)

        def step(_: int, psi: Array) -> State:
            k1 = rate(psi)
            k2 = rate(psi + 0.5 * dt * k1)
            k3 = rate(psi + 0.5 * dt * k2)
            k4 = rate(psi + dt * k3)
            return psi + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)

        return (jnp.arange(n) * abs(lax.fori_loop(0, steps, step, psi)) ** 2).sum()

    x = jnp.arange(n) / n - 0.5
    v = x[:, None] ** 2 + x**2
    return partial(evolve, jnp.exp(-40 * v + 2j * jnp.pi * jnp.arange(n) / 16), v)


def inversion(scale: str) -> Call:
    shots, nz, nx, layer, steps, span = {
        "tiny": (2, 10, 18, 2, 8, 4),
        "cpu": (4, 600, 1800, 40, 100, 10),
        "gpu": (32, 600, 1800, 40, 2000, 50),
    }[scale]
    sources, receivers = (
        points([[layer + z, x] for x in offsets(count, nx, layer)]) for z, count in [(1.5, shots), (2.25, nx // 3)]
    )
    damp, wavelet = damping((nz, nx), layer), ricker(steps).reshape(-1, span)

    def shoot(m: Array, damp: Array, source: Points) -> Array:
        def step(state: State, w: Array) -> State:
            u, previous = state
            new = spread((2 * u - (1 - damp) * previous + m * laplace8(u)) / (1 + damp), source, w)
            return (new, u), sample(new, receivers)

        return lax.scan(
            jax.checkpoint(lambda state, ws: lax.scan(step, state, ws, unroll=2)), (jnp.zeros_like(m),) * 2, wavelet
        )[1]

    record = jax.jit(lambda m, damp: jax.vmap(shoot, (None, None, 0))(m, damp, sources))

    @jax.jit
    def gradient(m: Array, damp: Array, observed: Array) -> Array:
        return (jax.grad(lambda m: 0.5 * ((record(m, damp) - observed) ** 2).sum())(m) ** 2).sum()

    down, right = (jnp.arange(nz, dtype=f32) / nz)[:, None], jnp.arange(nx, dtype=f32) / nx
    m = jnp.broadcast_to((0.3 + 0.15 * down) ** 2, (nz, nx))
    observed = record(m + 0.02 * jnp.exp(-30 * ((down - 0.4) ** 2 + (right - 0.5) ** 2)), damp)
    return partial(gradient, m, damp, observed)
