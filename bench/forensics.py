"""Times `forge`, and `investigate` on one log, a folder and archives of it, each small and large.

usage: forensics.py SIFTLOOP
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from stopwatch import Table, clock, write

RULES = 200
RULE = """```sigma
title: Tool {0}
tags: [attack.t1204.002]
detection: {{one: {{NewProcessName|endswith: '\\tool{0}.exe'}}, condition: one}}
```
"""


def event(number: int) -> str:
    """A line of JSON in which a program starts."""
    when = f"2031-04-{number // 86400 % 28 + 1:02}T{number // 3600 % 24:02}:{number // 60 % 60:02}:{number % 60:02}Z"
    program = f"C:\\Users\\u{number % 97}\\tool{number % 1009}.exe"
    fields = {"EventID": 4688, "Channel": "Security", "NewProcessName": program, "TimeCreated": when}
    return json.dumps({**fields, "CommandLine": f"tool --to 10.1.{number % 250}.9"}) + "\n"


def main() -> None:
    siftloop = str(Path(sys.argv[1]).resolve())
    table = Table()
    for cases, files in ((10, 100), (1000, 50_000)):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            table.add("`forge`", clock([siftloop, "forge", "--out", "forged", "--cases", str(cases)], folder))
            logs = {f"logs/{n // 1000}/{n}.jsonl": "".join(map(event, range(10 * n, 10 * n + 10))) for n in range(files)}
            write(folder, {**logs, "one.jsonl": "".join(logs.values())})
            write(folder, {"rules/CLAUDE.md": "\n".join(map(RULE.format, range(RULES)))})
            for kind in ("zip", "gztar"):
                shutil.make_archive(str(folder / "logs"), kind, folder / "logs")
            for evidence in ("one.jsonl", "logs", "logs.zip", "logs.tar.gz"):
                words = f"investigate --evidence {evidence} --out case-{evidence} --artifacts rules --json"
                timing = clock([siftloop, *words.split()], folder)
                if len(json.loads(timing.output)["findings"]) != RULES:
                    sys.exit(f"not every rule matched in {evidence}")
                table.add(f"`investigate` on {evidence}", timing)
    table.show(["10 cases; 1,000 events in 100 files", "1,000 cases; 500,000 events in 50,000 files"])


if __name__ == "__main__":
    main()
