"""The twins of the solvers, the flows and the picture's pipeline."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from common import Call, State, cut, pad, probed, shift
from jax import Array, lax

GAMMA, CFL = 1.4, 0.8
HYPER, LCP = 0.02, 2490.0
IN = (slice(1, -1),) * 3


def primitive(q: Array) -> Array:
    u, v = q[1] / q[0], q[2] / q[0]
    return jnp.stack([q[0], u, v, (GAMMA - 1) * (q[3] - 0.5 * q[0] * (u * u + v * v))])


def conserved(w: Array) -> Array:
    rho, u, v, p = w
    return jnp.stack([rho, rho * u, rho * v, p / (GAMMA - 1) + 0.5 * rho * (u * u + v * v)])


def hllc(left: Array, right: Array, n: int) -> Array:
    cl, cr = jnp.sqrt(GAMMA * left[3] / left[0]), jnp.sqrt(GAMMA * right[3] / right[0])
    sl, sr = jnp.minimum(left[n] - cl, right[n] - cr), jnp.maximum(left[n] + cl, right[n] + cr)
    ml, mr = left[0] * (sl - left[n]), right[0] * (sr - right[n])
    contact = (right[3] - left[3] + ml * left[n] - mr * right[n]) / (ml - mr)
    w, s, m = (jnp.where(contact >= 0, a, b) for a, b in [(left, right), (sl, sr), (ml, mr)])
    rho, u, v, p = w
    q = conserved(w)
    flux = [c * w[n] for c in q]
    flux[n] += p
    flux[3] += p * w[n]
    star = [jnp.ones_like(u), u, v, q[3] / rho + (contact - w[n]) * (contact + p / m)]
    star[n] = contact
    flux, star = jnp.stack(flux), jnp.stack(star)
    return jnp.where((sl >= 0) | (sr <= 0), flux, flux + s * (star * (m / (s - contact)) - q))


def tendency(q: Array) -> Array:
    def outflow(n: int) -> Array:
        w = pad(primitive(q), n, (2, 2), "edge")
        d = jnp.diff(w, axis=n)
        a, b, w = cut(d, n, 0, -1), cut(d, n, 1, None), cut(w, n, 1, -1)
        slope = jnp.where(a * b <= 0, 0.0, jnp.where(abs(a) < abs(b), a, b))
        return jnp.diff(hllc(cut(w + 0.5 * slope, n, 0, -1), cut(w - 0.5 * slope, n, 1, None), n), axis=n)

    return -(outflow(1) + outflow(2))


@jax.jit
def gas(q: Array, dx: float, end: float, most: int) -> State:
    def step(state: State) -> State:
        q, t, n = state
        rho, u, v, p = primitive(q)
        dt = jnp.minimum(CFL * dx / jnp.max(abs(u) + abs(v) + 2 * jnp.sqrt(GAMMA * p / rho)), end - t)
        stage = q + dt / dx * tendency(q)
        return 0.5 * (q + stage + dt / dx * tendency(stage)), t + dt, n + 1

    return lax.while_loop(lambda s: (s[1] < end) & (s[2] < most), step, (q, 0.0, 0))


def euler(scale: str) -> Call:
    jax.config.update("jax_enable_x64", True)
    n, steps = {"tiny": (10, 3), "cpu": (512, 60), "gpu": (4096, 500)}[scale]
    w = jnp.array(
        [[[0.138, 1.206, 1.206, 0.029], [0.5323, 1.206, 0, 0.3]], [[0.5323, 0, 1.206, 0.3], [1.5, 0, 0, 1.5]]]
    )
    q = conserved(jnp.moveaxis(w, -1, 0)).repeat(n // 2, 1).repeat(n // 2, 2)
    return probed(partial(gas, q, 1 / n, np.inf, steps), lambda end: end[1] + end[0][0, n // 2, n // 2])


def operator(p: Array, kappa: Array) -> Array:
    def loss(x: int) -> Array:
        k = pad(kappa, x, (1, 1), "edge")
        return -jnp.diff(0.5 * (cut(k, x, 0, -1) + cut(k, x, 1, None)) * jnp.diff(pad(p, x, (1, 1)), axis=x), axis=x)

    return sum(loss(x) for x in range(p.ndim))


@jax.jit
def solve(kappa: Array, b: Array, tolerance: float, most: int) -> State:
    first = jnp.sum(b * b)

    def step(state: State) -> State:
        x, r, p, rr, n = state
        ap = operator(p, kappa)
        alpha = rr / jnp.sum(p * ap)
        x, r = x + alpha * p, r - alpha * ap
        new = jnp.sum(r * r)
        return x, r, r + new / rr * p, new, n + 1

    def going(s: State) -> Array:
        return (jnp.sqrt(s[3] / first) >= tolerance) & (s[4] < most)

    x, *_, n = lax.while_loop(going, step, (jnp.zeros_like(b), b, b, first, 0))
    return x, n


def cg(scale: str) -> Call:
    jax.config.update("jax_enable_x64", True)
    n, steps = {"tiny": (16, 20), "cpu": (512, 2000), "gpu": (512, 2000)}[scale]
    wave = jnp.sin(2 * np.pi * (jnp.arange(n) + 0.5) / n)
    kappa, b = 1 + 0.9 * wave[:, None] * wave, 1 + wave[:, None] + wave
    return probed(partial(solve, kappa, b, 0.0, steps), lambda end: end[0][n // 2, n // 2])


def residual(u: Array, f: Array) -> Array:
    around = (
        u[:-2, 1:-1, 1:-1]
        + u[2:, 1:-1, 1:-1]
        + u[1:-1, :-2, 1:-1]
        + u[1:-1, 2:, 1:-1]
        + u[1:-1, 1:-1, :-2]
        + u[1:-1, 1:-1, 2:]
    )
    return jnp.pad(f[IN] - (around - 6 * u[IN]), 1)


def smooth(u: Array, f: Array, sweeps: int) -> Array:
    parity = sum(lax.broadcasted_iota(jnp.int32, u.shape, d) for d in range(3)) % 2

    # A loop, as XLA would otherwise fuse the sweeps into one another and repeat their work.
    def sweep(_: int, u: Array) -> Array:
        for colour in (0, 1):
            u = jnp.where(parity == colour, u - residual(u, f) / 6, u)
        return u

    return lax.fori_loop(0, sweeps, sweep, u)


def v_cycle(u: Array, f: Array) -> Array:
    if u.shape[0] == 3:
        return smooth(u, f, 1)
    u = smooth(u, f, 2)
    r = residual(u, f)
    for x in range(3):
        before, own, after = (lax.slice_in_dim(r, start, start - 4, 2, x) for start in (1, 2, 3))
        r = 0.25 * (before + 2 * own + after)
    coarse_f = jnp.pad(4 * r, 1)
    e = v_cycle(jnp.zeros_like(coarse_f), coarse_f)
    for x in range(3):
        e = e.repeat(2, x)
        e = 0.5 * (cut(e, x, 0, -1) + cut(e, x, 1, None))
    return smooth(u + e, f, 2)


@partial(jax.jit, static_argnums=1)
def iterate(f: Array, cycles: int) -> State:
    def cycle(u: Array, _: None) -> State:
        u = v_cycle(u, f)
        return u, jnp.sqrt(jnp.sum(residual(u, f) ** 2))

    return lax.scan(cycle, jnp.zeros_like(f), length=cycles)


def multigrid(scale: str) -> Call:
    jax.config.update("jax_enable_x64", True)
    n, cycles = {"tiny": (9, 2), "cpu": (129, 20), "gpu": (257, 20)}[scale]
    a, b, c = (jnp.sin(m * np.pi * jnp.arange(n) / (n - 1)) for m in (1, 2, 3))
    eigenvalue = sum(2 * np.cos(m * np.pi / (n - 1)) - 2 for m in (1, 2, 3))
    f = eigenvalue * a[:, None, None] * b[:, None] * c
    return probed(partial(iterate, f, cycles), lambda end: end[0][(n // 4,) * 3])


@partial(jax.jit, static_argnums=(4, 5))
def navier_stokes(
    u: Array, v: Array, p: Array, fluid: Array, steps: int, jacobi: int = 50, dt: float = 0.1, nu: float = 0.2
) -> State:
    o = jnp.pad(fluid.astype(jnp.float32), 1, constant_values=((0, 0), (0, 1)))
    here, south, north, west, east = o[1:-1, 1:-1], o[:-2, 1:-1], o[2:, 1:-1], o[1:-1, :-2], o[1:-1, 2:]
    weight = here / jnp.maximum(south + north + west + east, 1)
    open_u, open_v = o[1:-1, :-1] * o[1:-1, 1:], o[:-1, 1:-1] * o[1:, 1:-1]

    def moved(f: Array, along: Array, across: Array) -> Array:
        c, s, n, w, e = f[1:-1, 1:-1], f[:-2, 1:-1], f[2:, 1:-1], f[1:-1, :-2], f[1:-1, 2:]
        return c + dt * (nu * (s + n + w + e - 4 * c) - 0.5 * along * (e - w) - 0.5 * across * (n - s))

    def corners(f: Array) -> Array:
        return 0.25 * (f[:-1, :-1] + f[:-1, 1:] + f[1:, :-1] + f[1:, 1:])

    def step(_: int, state: State) -> State:
        u, v, p = state
        up, vp = jnp.pad(u, 1, "edge"), pad(jnp.concatenate([-v[:, :1], v, v[:, -1:]], 1), 0, (1, 1))
        u = (open_u * moved(up, u, corners(vp[1:-1]))).at[:, 0].set(u[:, 0])
        v = open_v * moved(vp, corners(up[:, 1:-1]), v)
        divergence = jnp.diff(u, axis=1) + jnp.diff(v, axis=0)

        def relax(_: int, p: Array) -> Array:
            p = jnp.pad(p, 1)  # p is 0 in solid cells, so they need no mask
            return weight * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - divergence)

        p = lax.fori_loop(0, jacobi, relax, p)
        return u - open_u * jnp.diff(pad(p, 1, (1, 1)), axis=1), v - open_v * jnp.diff(pad(p, 0, (1, 1)), axis=0), p

    return lax.fori_loop(0, steps, step, (u, v, p))


def projection(scale: str) -> Call:
    ny, nx, steps = {"tiny": (12, 20, 2), "cpu": (512, 1024, 80), "gpu": (512, 1024, 500)}[scale]
    i, j = np.indices((ny, nx))
    fluid = jnp.asarray((i - ny // 2 - 1) ** 2 + (j - nx // 4) ** 2 > (ny // 8) ** 2, jnp.uint8)
    start = jnp.ones((ny, nx + 1)), jnp.zeros((ny + 1, nx)), jnp.zeros((ny, nx))
    return probed(partial(navier_stokes, *start, fluid, steps), lambda end: end[0][ny // 2 + ny // 8 + 4, nx // 4])


def saturation(t: Array, p: Array) -> Array:
    return 380 / p * jnp.exp(17.27 * (t - 273) / (t - 36))


def adjust(q: Array, p: Array) -> Array:
    dry, water = q[0] - LCP * q[2], q[1] + q[2]

    def newton(state: State) -> State:
        t, done, n = state
        qs = saturation(t, p)
        step = (t - dry - LCP * (water - qs)) / (1 + LCP * qs * 4092.99 / (t - 36) ** 2)
        return jnp.where(done, t, t - step), done | (abs(step) < 1e-10), n + 1

    t, *_ = lax.while_loop(lambda s: ~s[1].all() & (s[2] < 6), newton, (dry, water <= saturation(dry, p), 0))
    cloud = (t - dry) / LCP
    return jnp.stack([t, water - cloud, cloud])


def thomas(q: Array, kz: Array) -> Array:
    def down(carry: State, level: State) -> State:
        (upper, x, below), (d, above) = carry, level
        pivot = 1 / (1 + below + above - below * upper)
        upper, x = above * pivot, (d + below * x) * pivot
        return (upper, x, above), (upper, x)

    def up(x: Array, level: State) -> State:
        x = level[1] + level[0] * x
        return x, x

    zero, zeros = jnp.zeros_like(kz[0]), jnp.zeros_like(q[0])
    return lax.scan(up, zeros, lax.scan(down, (zero, zeros, zero), (q, kz))[1], reverse=True)[1]


@partial(jax.jit, static_argnums=5)
def forecast(q: Array, u: Array, v: Array, kz: Array, pressure: Array, steps: int) -> Array:
    """q is (z, tracer, y, x), so that lax.scan runs along z without a transpose."""

    def hyper_outflow(f: Array, lap: Array, x: int) -> Array:
        flux = shift(lap, x, 1) - lap
        flux = jnp.where(flux * (shift(f, x, 1) - f) > 0, 0, flux)
        return flux - shift(flux, x, -1)

    def upwind5_outflow(f: Array, wind: Array, x: int) -> Array:
        s = partial(shift, f, x)
        centred = 37 * (f + s(-1)) - 8 * (s(1) + s(-2)) + (s(2) + s(-3))
        damping = 10 * (f - s(-1)) - 5 * (s(1) - s(-2)) + (s(2) - s(-3))
        flux = (wind[:, None] * centred - abs(wind[:, None]) * damping) / 60
        return shift(flux, x, 1) - flux

    def step(_: int, q: Array) -> State:
        lap = shift(q, 2, -1) + shift(q, 2, 1) + shift(q, 3, -1) + shift(q, 3, 1) - 4 * q
        q = q - HYPER * (hyper_outflow(q, lap, 2) + hyper_outflow(q, lap, 3))
        q = q - (upwind5_outflow(q, v, 2) + upwind5_outflow(q, u, 3))
        return adjust(thomas(q, kz).swapaxes(0, 1), pressure).swapaxes(0, 1)

    return lax.fori_loop(0, steps, step, q)


def weather(scale: str) -> Call:
    jax.config.update("jax_enable_x64", True)
    nz, n, steps = {"tiny": (5, 8, 2), "cpu": (80, 128, 10), "gpu": (80, 512, 350)}[scale]
    around = 2 * np.pi * jnp.arange(n) / n
    z, y, x = jnp.meshgrid(jnp.arange(nz) / nz, around, around, indexing="ij")
    pressure = 1e5 * jnp.exp(-0.8 * z[:, :1, :1])
    t = 295 - 40 * z + 2 * jnp.sin(x + 0.3) * jnp.cos(y + 0.1)
    q = jnp.stack([t, saturation(t, pressure) * (0.8 + 0.3 * jnp.sin(2 * x + y + 0.2)), 0 * t], 1)
    kz = (0.05 * (1.5 + jnp.sin(x + y))).at[-1].set(0)
    args = (q, 0.1 * (1 + z) * jnp.sin(y), 0.1 * jnp.cos(x), kz, pressure, steps)
    return probed(partial(forecast, *args), lambda q: q[nz // 2, 0, n // 3, n // 5])


def picture(h: int, w: int) -> np.ndarray:
    y, x, c = np.ix_(*(np.arange(n, dtype=np.uint32) for n in (h, w, 3)))
    hashed = ((y * 4096 + x) * 3 + c) * np.uint32(2654435761)
    hashed = (hashed ^ hashed >> 15) * np.uint32(2246822519)

    def f32(a: np.ndarray) -> np.ndarray:
        return a.astype(np.float32)

    return 0.2 + 0.4 * f32((y // 16 + x // 16) % 2) + 0.05 * f32(c) + 0.2 * (f32(hashed >> 8) / 16777216 - 0.5)


@jax.jit
def corners(image: Array, threshold: float) -> Array:

    def blur(f: Array, x: int) -> Array:
        return 0.25 * (cut(f, x, 0, -2) + 2 * cut(f, x, 1, -1) + cut(f, x, 2, None))

    def slope(f: Array, x: int) -> Array:
        return 0.5 * (cut(f, x, 2, None) - cut(f, x, 0, -2))

    def window(f: Array) -> Array:
        return blur(blur(blur(blur(f, 1), 1), 0), 0)

    rgb = image.astype(jnp.float32)
    grey = jnp.pad((0.299 * rgb[..., 0] + 0.587 * rgb[..., 1] + 0.114 * rgb[..., 2]) * (1 / 255), 4, "edge")
    gx, gy = slope(blur(grey, 0), 1), slope(blur(grey, 1), 0)
    xx, xy, yy = window(gx * gx), window(gx * gy), window(gy * gy)
    response = xx * yy - xy * xy - 0.04 * (xx + yy) ** 2
    # Against the eight neighbours only: XLA may round two copies of one cell's response differently.
    h, w = image.shape[:2]
    peak = threshold
    for a, b in np.ndindex(3, 3):
        if (a, b) != (1, 1):
            peak = jnp.maximum(peak, response[a : a + h, b : b + w])
    return jnp.where(response[1:-1, 1:-1] >= peak, 255, 0).astype(jnp.uint8)


def harris(scale: str) -> Call:
    h, w, calls = {"tiny": (36, 40, 1), "cpu": (1080, 1920, 100), "gpu": (2160, 3840, 100)}[scale]

    def repeat(image: Array) -> Array:
        for _ in range(calls):
            marks = corners(image, 1e-5)
        return marks

    image = jnp.asarray((255 * picture(h, w)).astype(np.uint8))
    return probed(partial(repeat, image), lambda marks: (marks[:64, :64] > 0).sum())
