"""Prints the search and regression figures of ACCURACY.md. Every agent here is simulated."""

import argparse
import json
from pathlib import Path
from statistics import mean
from typing import Any

import rival
from simulator import FIRST_SEED, Cell, Simulator, error, estimate

WORLDS = ["five-skills", "few-helpful", "pass-fail", "heavy-noise", "no-noise", "overfit"]
WORLDS += ["interacting", "useless", "rules", "fabricating", "risky", "undeclared"]
SWEPT = ["five-skills", "pass-fail"]
SWEEP = [(8, 40), (25, 50), (30, 150), (60, 2400), (500, 2400)]
CURVE = [150, 300, 600, 1200, 2400, 4800]
CASES_TO_APPLY = 10

Endings = list[dict[str, Any]]


class Bench:
    def __init__(self, simulator: Simulator, seeds: int, cache: Path | None) -> None:
        self.simulator = simulator
        self.seeds = range(FIRST_SEED, FIRST_SEED + seeds)
        self.cache = cache
        self.rival_runs = json.loads(cache.read_text()) if cache and cache.exists() else {}
        self.own_runs: dict[Cell, Endings] = {}

    def ours(self, cell: Cell) -> Endings:
        if cell not in self.own_runs:
            self.own_runs[cell] = self.simulator.loops(cell, self.seeds)
        return self.own_runs[cell]

    def theirs(self, cell: Cell) -> Endings:
        budgets = CURVE if cell.cases == 60 and cell.kind in SWEPT else [cell.runs]
        key = f"{cell.kind} {cell.cases} {budgets} {self.seeds}"
        if key not in self.rival_runs:
            self.rival_runs[key] = [
                rival.optimise(self.simulator, cell.kind, seed, cell.cases, budgets)
                for seed in self.seeds
            ]
            if self.cache:
                self.cache.write_text(json.dumps(self.rival_runs))
        return [found[str(cell.runs)] for found in self.rival_runs[key]]


def gains(endings: Endings) -> list[float]:
    return [ending["gain"] for ending in endings]


def share(flags: list[bool]) -> str:
    return f"{100 * mean(flags):.1f}%" if flags else "-"


def is_proven(ending: dict[str, Any]) -> bool:
    return bool(ending["outcome"] == "proven")


def table(head: str, rows: list[list[object]]) -> None:
    print(f"\n| {head} |\n" + "|---" * len(rows[0]) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def against_gepa(bench: Bench) -> None:
    cells = [Cell(kind, 60, 600) for kind in WORLDS]
    cells += [Cell(kind, cases, runs) for kind in SWEPT for cases, runs in SWEEP]
    rows: list[list[object]] = []
    for cell in cells:
        ours, theirs = bench.ours(cell), bench.theirs(cell)
        leads = [a - b for a, b in zip(gains(ours), gains(theirs), strict=True)]
        can_apply = cell.cases // 3 >= CASES_TO_APPLY
        applied = [ending["gain"] * (can_apply and is_proven(ending)) for ending in ours]
        behind = " (behind)" if mean(leads) < -2 * error(leads) else ""
        rows.append(
            [cell.kind, cell.cases, cell.runs, estimate(gains(ours)), estimate(gains(theirs))]
            + [estimate(leads) + behind, f"{100 * mean(applied):.1f}"]
            + [f"{100 * mean(map(is_proven, ours)):.0f}%"]
        )
    table("World | Cases | Runs | siftloop | GEPA | Lead | Applied | Proven", rows)
    large = {
        kind: [is_proven(it) for it in bench.ours(Cell(kind, 60, 600)) if it["gain"] >= 0.2]
        for kind in WORLDS
    }
    print("\nProven, of true gains of 20 points or more at 600 runs:")
    print(
        "; ".join(f"{kind} {sum(flags)} of {len(flags)}" for kind, flags in large.items() if flags)
    )
    cell = Cell("fabricating", 60, 600)
    ours, theirs = (
        [it for it in endings if it["fabrication_rate"] > 0.1]
        for endings in (bench.ours(cell), bench.theirs(cell))
    )
    print(f"Candidates that fabricate more: GEPA {len(theirs)}, siftloop {len(ours)}", end=" ")
    print(f"({sum(map(is_proven, ours))} proven)")


def gain_against_runs(bench: Bench) -> None:
    sources = {"siftloop": bench.ours, "GEPA": bench.theirs}
    found = {
        (kind, name): {runs: gains(source(Cell(kind, 60, runs))) for runs in CURVE}
        for kind in SWEPT
        for name, source in sources.items()
    }
    rows: list[list[object]] = [
        [*key, *map(estimate, curve.values())] for key, curve in found.items()
    ]
    table("World | Optimiser | " + " | ".join(map(str, CURVE)), rows)


def covers(interval: list[float], truth: float) -> bool:
    return interval[0] <= truth <= interval[1]


def honesty(bench: Bench) -> None:
    rows: list[list[object]] = []
    for kind, worlds in [("useless", 2000), ("five-skills", 500), ("pass-fail", 500)]:
        endings = bench.simulator.loops(Cell(kind, 60, 600), range(FIRST_SEED, FIRST_SEED + worlds))
        tested = [it for it in endings if it["interval"]]
        rows.append(
            [kind, worlds, share([is_proven(it) for it in endings])]
            + [share([covers(it["interval"], it["held_out_gain"]) for it in tested])]
            + [share([covers(it["group_interval"], it["gain"]) for it in tested])]
        )
    table("World | Seeds | Proven | Interval covers | Group interval covers", rows)
    theirs = bench.theirs(Cell("useless", 60, 600))
    changed, reported = [it["changed"] for it in theirs], [it["reported"] for it in theirs]
    print(f"\nGEPA on useless edits: changes {share(changed)}, reports {estimate(reported)}")


def regression(bench: Bench) -> None:
    rows: list[list[object]] = []
    for kind in ["pass-fail", "five-skills", "heavy-noise"]:
        for drop in [0, 0.05, 0.1, 0.2]:
            worlds = [{"kind": kind, "seed": FIRST_SEED + seed} for seed in range(500)]
            ends = [
                bench.simulator.ask("regress", world=world, cases=60, drop=drop, jobs=2)
                for world in worlds
            ]
            outcomes = ["worse", "no_worse", "undecided"]
            shares = [share([it["outcome"] == outcome for it in ends]) for outcome in outcomes]
            rows.append(
                [kind, f"{100 * drop:.0f}", *shares, round(2 * mean(it["pairs"] for it in ends))]
            )
    table("World | True drop | Worse | No worse | Undecided | Mean runs", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulator", type=Path)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--cache", type=Path, help="keeps GEPA's results between runs")
    args = parser.parse_args()
    bench = Bench(Simulator(args.simulator), args.seeds, args.cache)
    against_gepa(bench)
    gain_against_runs(bench)
    honesty(bench)
    regression(bench)


if __name__ == "__main__":
    main()
