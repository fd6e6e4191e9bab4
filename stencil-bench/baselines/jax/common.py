"""What the twins share."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

# Arrays in any nest of tuples, as JAX's loops carry them.
State = Any
# Runs an application from its start. Its arguments are the inputs, and it gives the probe, or a `Probed`.
Call = partial[Any]


class Probed(NamedTuple):
    """A result whose probe is read after the clock has stopped, since JAX would compile for that too."""

    result: State
    probe: Callable[[State], Array]


def probed(call: Call, probe: Callable[[State], Array]) -> Call:
    return partial(lambda *inputs: Probed(call.func(*inputs), probe), *call.args)


def cut(a: Array, axis: int, start: int, stop: int | None) -> Array:
    return lax.slice_in_dim(a, start, stop, axis=axis)


def pad(a: Array, axis: int, width: tuple[int, int], mode: str = "constant") -> Array:
    return jnp.pad(a, [width if d == axis else (0, 0) for d in range(a.ndim)], mode=mode)


def shift(a: Array, axis: int, by: int) -> Array:
    return jnp.roll(a, -by, axis)
