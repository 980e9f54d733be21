"""Times the commands of a loop on a small and a large suite, to show what grows faster than its input.

usage: commands.py SIFTLOOP [CASES ...]
"""

import json
import sys
import tempfile
from pathlib import Path

from stopwatch import Table, clock, write

TOPICS = 4
AGENT = """#!/bin/sh
read -r topic rest
while read -r line; do [ "$line" = "Handle $topic" ] && { echo "solved-it"; exit; }; done < "$SIFTLOOP_ARTIFACTS/CLAUDE.md"
echo "No idea."
"""
REWRITER = """import json, sys
request = json.load(sys.stdin)
for failure in request["failures"][:1]:
    print(request["content"] + "Handle " + failure["prompt"].split()[0])
"""
# In this order on one suite, so each finds the store that the earlier ones left.
COMMANDS = [
    "validate",
    "run",
    "score",
    "loop",
    "run --repeats 10",
    "score --repeats 10",
    "loop --fresh",
    "apply",
    "report --out report.html",
    "export --out spans.json",
    "ledger verify --replay",
]
CONFIG = """artifacts: agent
cases: cases.jsonl
keys: keys
agent: {kind: command, command: [./agent.sh]}
rewriter: {kind: command, command: [python3, rewrite.py]}
apply: ask
sandbox: off
"""


def write_suite(folder: Path, cases: int) -> None:
    lines = [{"id": f"c{n}", "prompt": f"topic{n % TOPICS} number {n}"} for n in range(cases)]
    write(folder, {f"keys/c{n}.json": '{"answer": {"contains": "solved-it"}}' for n in range(cases)})
    write(folder, {"cases.jsonl": "".join(json.dumps(line) + "\n" for line in lines), "siftloop.yaml": CONFIG})
    write(folder, {"agent/CLAUDE.md": "# Quiz\nHandle topic0\n"})
    write(folder, {"agent.sh": AGENT, "rewrite.py": REWRITER})
    (folder / "agent.sh").chmod(0o755)


def main() -> None:
    siftloop = str(Path(sys.argv[1]).resolve())
    sizes = [int(size) for size in sys.argv[2:]] or [100, 10_000]
    table = Table()
    for cases in sizes:
        with tempfile.TemporaryDirectory() as name:
            write_suite(Path(name), cases)
            for words in COMMANDS:
                table.add(f"`{words}`", clock([siftloop, *words.split(), "--json"], Path(name)))
    table.show([f"{cases:,} cases" for cases in sizes])


if __name__ == "__main__":
    main()
