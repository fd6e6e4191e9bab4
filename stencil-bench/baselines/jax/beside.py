"""Runs the suite `wide` beside its twins, each case in a new process with an empty kernel cache."""

import argparse
import json
import math
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile

HERE = pathlib.Path(__file__).parent
# The twins round in other places, and some add up millions of `f32`s one after another.
TOLERANCE = 2e-3


def run(command: list[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        return json.loads(subprocess.check_output(command, env=os.environ | {"STENCIL_CACHE_DIR": cache}))


def main() -> None:
    known = list(json.loads((HERE / "tiny.json").read_text()))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", help="the benchmark's executable")
    parser.add_argument("scale", choices=["tiny", "cpu", "gpu"])
    parser.add_argument("cases", nargs="*", default=known, help="by default, all")
    options = parser.parse_args()
    print(f"{'case':<14}{'call':>9}{'JAX':>9}{'ratio':>7}{'first':>8}{'JAX':>8}")
    ratios = []
    for case in options.cases:
        ours = run([options.bench, "wide", "--json", "--scale", options.scale, "--case", case])
        twin = run([sys.executable, str(HERE / "twin.py"), case, options.scale])
        if not math.isclose(ours["probe"], twin["probe"], rel_tol=TOLERANCE):
            print(f"{case} gives {ours['probe']}, but its twin {twin['probe']}", flush=True)
            continue
        ratios.append(twin["seconds"] / ours["seconds"])
        calls = f"{ours['seconds']:>9.4f}{twin['seconds']:>9.4f}{ratios[-1]:>7.2f}"
        print(f"{case:<14}{calls}{ours['first_seconds']:>8.2f}{twin['first_seconds']:>8.2f}", flush=True)
    if len(ratios) < len(options.cases):
        sys.exit("some results differ")
    print(f"{statistics.geometric_mean(ratios):.2f} times JAX as a geometric mean, and at least {min(ratios):.2f}")


if __name__ == "__main__":
    main()
