"""Times the forge, and the baseline agent on what it forged: as one log and as many files.

usage: forge.py SIFTLOOP
"""

import json
import sys
import tempfile
from pathlib import Path

from stopwatch import clock, write

LOG_MEGABYTES = (10, 1000)
FILES = (1000, 100_000)


def main() -> None:
    siftloop = str(Path(sys.argv[1]).resolve())
    print("| Command | Input | Wall | CPU | Memory |\n" + "|---" * 5 + "|")

    def measure(folder: Path, words: str, given: str) -> None:
        timing = clock([siftloop, *words.split(), "--json"], folder)
        figures = f"{timing.wall:.2f} s | {timing.cpu:.2f} s | {timing.mebibytes:.0f} MiB"
        print(f"| `{words.split()[0]}` | {given} | {figures} |", flush=True)

    def run_on(forged: Path, evidence: Path, given: str) -> None:
        case = {"id": "c", "prompt": "Look.", "evidence": evidence.name, "split": "train"}
        config = {
            "artifacts": str(forged / "protocol-sift"),
            "cases": "cases.jsonl",
            "keys": "keys",
            "agent": {"kind": "baseline"},
        }
        files = {"siftloop.yaml": config, "cases.jsonl": case, "keys/c.json": {"verdict": "MALICE"}}
        write(evidence.parent, {name: json.dumps(content) for name, content in files.items()})
        measure(evidence.parent, "run", given)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for cases in (10, 1000):
            measure(folder, f"forge --out {cases} --cases {cases}", f"{cases:,} cases")
        forged = folder / "1000"
        events = "".join(log.read_text() for log in sorted(forged.glob("dataset/evidence/*/*/Sysmon.jsonl")))
        block = events[: events.index("\n", 10_000_000) + 1]
        for megabytes in LOG_MEGABYTES:
            with tempfile.TemporaryDirectory() as scratch:
                log = Path(scratch) / "Sysmon.jsonl"
                with log.open("w") as lines:
                    lines.writelines([block] * (megabytes // 10))
                run_on(forged, log, f"one Sysmon log of {megabytes:,} MB")
        head = "".join(block.splitlines(keepends=True)[:5])
        for files in FILES:
            with tempfile.TemporaryDirectory() as scratch:
                evidence = Path(scratch) / "evidence"
                write(evidence, {f"{n // 1000}/{n}.jsonl": head for n in range(files)})
                run_on(forged, evidence, f"{files:,} logs of five events")


if __name__ == "__main__":
    main()
