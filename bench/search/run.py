"""Prints the search and regression figures of ACCURACY.md. Every agent here is simulated."""

import argparse
import json
from functools import cache
from pathlib import Path
from statistics import mean
from typing import Any

import rival
from simulator import FIRST_SEED, Simulator, estimate

WORLDS = ["flaky", "steady", "breaking", "skills", "independent", "independent-skills"]
BUDGETS = [150, 300, 600]

Endings = list[dict[str, Any]]


class Bench:
    def __init__(self, simulator: Simulator, seeds: int, kept: Path | None) -> None:
        self.simulator, self.seeds, self.kept = simulator, seeds, kept
        self.rivals = json.loads(kept.read_text()) if kept and kept.exists() else {}
        self.ours = cache(self.loops)

    def worlds(self, kind: str, seeds: int = 0) -> list[dict[str, Any]]:
        return [{"kind": kind, "seed": FIRST_SEED + seed} for seed in range(seeds or self.seeds)]

    def loops(self, kind: str, runs: int, cases: int = 60, seeds: int = 0) -> Endings:
        # The largest budget takes longest, and its gains vary least.
        worlds = self.worlds(kind, seeds or (self.seeds // 4 if runs == BUDGETS[-1] else 0))
        return [self.simulator.ask("loop", world=it, cases=cases, runs=runs) for it in worlds]

    def theirs(self, kind: str, name: str, budget: int) -> float:
        """The mean gain of the rival's best variant."""
        key = f"{kind} {name}"
        if key not in self.rivals:
            # Blind keeping is slow to simulate, and loses by far.
            worlds = self.worlds(kind, 20 if name == "Blind keeping" else 0)
            self.rivals[key] = [rival.gains(self.simulator, it, name, BUDGETS) for it in worlds]
            if self.kept:
                self.kept.write_text(json.dumps(self.rivals))
        variants = zip(*self.rivals[key], strict=True)
        return float(max(mean(it[BUDGETS.index(budget)] for it in seeds) for seeds in variants))


def share(flags: list[bool]) -> str:
    return f"{100 * mean(flags):.1f}%" if flags else "-"


def is_proven(ending: dict[str, Any]) -> bool:
    return bool(ending["outcome"] == "proven")


def table(head: str, rows: list[list[object]]) -> None:
    print(f"\n| {head} |\n" + "|---" * len(rows[0]) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def against_rivals(bench: Bench) -> None:
    rows: list[list[object]] = []
    for kind in WORLDS:
        for runs in BUDGETS:
            gains = [it["gain"] for it in bench.ours(kind, runs)]
            rivals = [f"{100 * bench.theirs(kind, name, runs):.1f}" for name in rival.RIVALS]
            rows.append([kind, runs, estimate(gains), share([it < -0.01 for it in gains]), *rivals])
    table("World | Runs | siftloop | Harmful | " + " | ".join(rival.RIVALS), rows)


def calibration(bench: Bench) -> None:
    cells = [(kind, runs) for kind in [*WORLDS, "useless"] for runs in BUDGETS]
    endings = [it for cell in cells for it in bench.ours(*cell) if it["outlook"]]
    rows: list[list[object]] = []
    for low, high in [(0, 0.5), (0.5, 0.7), (0.7, 0.8), (0.8, 0.9), (0.9, 1.0)]:
        given = [it for it in endings if low < it["outlook"]["chance_better"] <= high]
        expected = estimate([it["outlook"]["expected_gain"] for it in given])
        better, gain = share([it["gain"] > 0 for it in given]), [it["gain"] for it in given]
        rows.append([f"{low} to {high}", len(given), better, expected, estimate(gain)])
    table("`chance_better` | Loops | Truly better | Expected gain | True gain", rows)


def honesty(bench: Bench) -> None:
    useless = bench.ours("useless", 150, seeds=500)
    print(f"\nWith useless edits, {share([is_proven(it) for it in useless])} of 500 end proven.")
    single = bench.ours("one-edit", 130, cases=20, seeds=500)
    riders = mean(it["kept"] - (it["gain"] > 0) for it in single)
    print(f"One large gain: {share([is_proven(it) for it in single])} proven, {riders:.2f} riders.")
    tested = [it for kind in WORLDS for it in bench.ours(kind, 300) if it["interval"]]
    for name, truth in [("interval", "held_out_gain"), ("group_interval", "gain")]:
        print(f"{name} covers {share([it[name][0] <= it[truth] <= it[name][1] for it in tested])}")


def regression(bench: Bench) -> None:
    rows: list[list[object]] = []
    for kind in ["independent", "steady"]:
        for drop in [0, 0.05, 0.1, 0.2]:
            ends = [
                bench.simulator.ask("regress", world=world, cases=60, drop=drop, jobs=2)
                for world in bench.worlds(kind, 300)
            ]
            outcomes = ["worse", "no_worse", "undecided"]
            shares = [share([it["outcome"] == outcome for it in ends]) for outcome in outcomes]
            rows.append([kind, f"{100 * drop:.0f}", *shares])
    table("World | True drop | Worse | No worse | Undecided", rows)


def cost(bench: Bench) -> None:
    rows: list[list[object]] = []
    for flips in [0.02, 0.064, 0.12]:
        for needy in [1.0, 0.5]:
            seeds = range(FIRST_SEED, FIRST_SEED + bench.seeds)
            worlds = [{"seed": seed, "rules": 4, "needy": needy, "flips": flips} for seed in seeds]
            ends = [bench.simulator.ask("save", world=it, runs=600) for it in worlds]
            good = [is_proven(it) and it["saving"] >= 0.4 and not it["rules_lost"] for it in ends]
            lossy = [bench.simulator.ask("loss", world=it, runs=420, loss=0.1) for it in worlds]
            shares = [good, [it["rules_lost"] > 0 for it in ends], [it == "proven" for it in lossy]]
            rows.append([flips, needy, estimate([it["saving"] for it in ends]), *map(share, shares)])
    table("Flips | Need a rule | Saving | Success | Rule lost | Proven at the margin", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulator", type=Path)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--cache", type=Path, help="keeps the rivals' results between runs")
    parts = {it.__name__: it for it in (honesty, against_rivals, calibration, regression, cost)}
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    bench = Bench(Simulator(args.simulator), args.seeds, args.cache)
    for part in args.parts:
        parts[part](bench)


if __name__ == "__main__":
    main()
