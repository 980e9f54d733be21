"""Talks to the simulator, which is a Rust program shared by both optimisers."""

import json
import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# The gate was tuned on seeds below 1,000.
FIRST_SEED = 10_000


def error(values: Sequence[float]) -> float:
    """The standard error of the mean."""
    return float(statistics.stdev(values) / len(values) ** 0.5)


def estimate(values: Sequence[float]) -> str:
    """A mean and its standard error, in points."""
    return f"{100 * statistics.mean(values):.1f} ± {100 * error(values):.1f}"


class Simulator:
    def __init__(self, program: Path) -> None:
        self.process = subprocess.Popen(
            [program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def ask(self, question: str, **fields: object) -> Any:
        assert self.process.stdin and self.process.stdout
        print(json.dumps({question: fields}), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())
