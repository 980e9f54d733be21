"""The same worlds through the real `siftloop loop`, with a `command` agent and rewriter."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from simulator import FIRST_SEED, Simulator, estimate


def close_loop(
    siftloop: Path, simulator: Simulator, kind: str, runs: int, seed: int
) -> tuple[float, str, int]:
    """The candidate's true gain, the outcome, and the calls that were spent."""
    world = {"kind": kind, "seed": seed}
    with tempfile.TemporaryDirectory() as home:
        cases = 20 if kind == "one-edit" else 60
        suite = simulator.ask("suite", world=world, cases=cases, runs=runs, folder=f"{home}/suite")
        done = subprocess.run(
            [siftloop, "loop", "--json", "--suite", suite],
            env={"PATH": os.environ["PATH"], "HOME": home},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise SystemExit(done.stderr)
        result = json.loads(done.stdout)
        candidate = result["candidate"]
        gain = simulator.ask("judge", world=world, folder=candidate) if candidate else 0.0
        return gain, result["outcome"], result["runs"] + result["rewrites"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("siftloop", type=Path)
    parser.add_argument("simulator", type=Path)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--kinds", nargs="+", default=["flaky", "steady", "breaking", "skills"])
    parser.add_argument("--runs", type=int, default=150)
    args = parser.parse_args()
    simulator = Simulator(args.simulator)
    print("| World | True gain | Proven | Harmful | Calls (most) |")
    print("|---|---|---|---|---|")
    for kind in args.kinds:
        seeds = range(FIRST_SEED, FIRST_SEED + args.seeds)
        loops = [close_loop(args.siftloop.resolve(), simulator, kind, args.runs, s) for s in seeds]
        gains, outcomes, calls = zip(*loops, strict=True)
        harmful = sum(gain < -0.01 for gain in gains)
        print(
            f"| {kind} | {estimate(gains)} | {outcomes.count('proven')} of {len(loops)} "
            f"| {harmful} "
            f"| {statistics.mean(calls):.0f} ({max(calls)}) |",
            flush=True,
        )


if __name__ == "__main__":
    main()
