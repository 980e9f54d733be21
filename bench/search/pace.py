"""Times the gate from one run's score to its choice of the next runs.

usage: pace.py SIMULATOR
"""

import sys
from pathlib import Path

from simulator import FIRST_SEED, Simulator


def main() -> None:
    simulator = Simulator(Path(sys.argv[1]))
    world = {"kind": "flaky", "seed": FIRST_SEED}
    print("| Train cases | Median | Longest |\n|---|---|---|")
    for cases in 500, 5000:
        median, longest = simulator.ask("pace", world=world, cases=cases)
        print(f"| {cases:,} | {median:.2f} ms | {longest:.2f} ms |")


if __name__ == "__main__":
    main()
