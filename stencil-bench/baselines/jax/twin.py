"""Times one application in JAX, and prints a line as `bench wide --json` does: `twin.py CASE SCALE`."""

import json
import sys
import time

import flows
import jax
import others
import waves
from common import Probed


def main(case: str, scale: str) -> None:
    name = case.replace("-", "_")
    call = next(getattr(module, name) for module in (flows, others, waves) if hasattr(module, name))(scale)
    jax.block_until_ready(call.args)
    times = []
    for _ in range(2):
        start = time.perf_counter()
        outcome = jax.block_until_ready(call())
        times.append(time.perf_counter() - start)
    probe = outcome.probe(outcome.result) if isinstance(outcome, Probed) else outcome
    print(json.dumps({"case": case, "seconds": times[1], "first_seconds": times[0], "probe": float(probe)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
