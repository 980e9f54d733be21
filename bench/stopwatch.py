"""Times one command, for the benchmarks in this folder."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Timing:
    wall: float
    cpu: float
    """Seconds, with those of every process that it waited for."""
    mebibytes: float
    """The peak of its largest process."""
    output: str


def clock(
    command: list[str],
    folder: Path,
    codes: tuple[int, ...] = (0,),
    more: dict[str, str] | None = None,
    stdin: str = "",
) -> Timing:
    """Runs the command in a cleared environment. GNU time measures, as a child of Python would inherit its peak."""
    env = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), **(more or {})}
    (folder / "home").mkdir(exist_ok=True)
    with tempfile.NamedTemporaryFile("r") as figures:
        timed = ["/usr/bin/time", "-q", "-f", "%U %S %M", "-o", figures.name, *command]
        start = time.monotonic()
        done = subprocess.run(
            timed, cwd=folder, env=env, input=stdin, capture_output=True, text=True, check=False
        )
        wall = time.monotonic() - start
        user, system, peak = map(float, figures.read().split())
    if done.returncode not in codes:
        sys.exit(f"{' '.join(command)} exited {done.returncode}:\n{done.stderr[-2000:]}")
    return Timing(wall, user + system, peak / 1024, done.stdout)


def write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


class Table:
    """A row for each command, and its CPU time and peak memory at each size."""

    def __init__(self) -> None:
        self.rows: dict[str, list[str]] = {}

    def add(self, label: str, timing: Timing) -> None:
        cell = f"{timing.cpu:.2f} s, {timing.mebibytes:.0f} MiB"
        self.rows.setdefault(label, []).append(cell)
        print(f"{label}: {cell} (wall {timing.wall:.2f} s)", file=sys.stderr)

    def show(self, sizes: list[str]) -> None:
        print(f"| Command | {' | '.join(sizes)} |\n|---" + "|---" * len(sizes) + "|")
        for label, cells in self.rows.items():
            print(f"| {label} | {' | '.join(cells)} |")
