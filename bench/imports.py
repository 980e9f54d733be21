"""Times each importer on a small and a large input.

usage: imports.py SIFTLOOP [CASES ...]
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from stopwatch import Table, clock, write

SKILL = {"skill/SKILL.md": "---\nname: skill\ndescription: Answers questions.\n---\nBe brief.\n"}
CONFIG = "artifacts: skill\ncases: cases.jsonl\nagent: {kind: claude}\n"


def prompt(number: int) -> str:
    return f"Question {number}: what did the team decide about item {number * 7919} at its last meeting?"


def csv(folder: Path, cases: int) -> list[str]:
    write(folder, {"sheet.csv": "prompt,answer\n" + "".join(f"{prompt(n)},v{n}\n" for n in range(cases))})
    return ["csv", "sheet.csv"]


def skill_creator(folder: Path, cases: int) -> list[str]:
    evals = [{"id": n, "prompt": prompt(n), "files": [f"evals/{n}.txt"], "expectations": ["It is short."]} for n in range(cases)]
    write(folder, {f"skill/evals/{n}.txt": f"Minutes {n}\n" for n in range(cases)})
    write(folder, {"skill/evals/evals.json": json.dumps({"evals": evals})})
    return ["skill-creator", "skill"]


def plugin_eval(folder: Path, cases: int) -> list[str]:
    for n in range(cases):
        grader = f"---\ntype: tool_used\ntool: Bash\ninput_match: item{n}\n---\n"
        write(folder / f"plugin/evals/{n}", {"prompt.md": prompt(n), "graders/shell.md": grader})
    return ["plugin-eval", "plugin"]


def promptfoo(folder: Path, cases: int) -> list[str]:
    tests = "".join(f"- vars: {{q: '{prompt(n)}'}}\n  assert: [{{type: contains, value: v{n}}}]\n" for n in range(cases))
    write(folder, {"promptfooconfig.yaml": "prompts: ['{{q}}']\ntests:\n" + tests})
    return ["promptfoo", "promptfooconfig.yaml"]


def transcripts(folder: Path, cases: int) -> list[str]:
    """Sessions of 50 kB."""
    reply = json.dumps({"type": "assistant", "message": {"content": [{"type": "text", "text": "word " * 1000}]}})
    for n in range(cases):
        first, last = (json.dumps({"type": "user", "message": {"content": it}}) for it in (prompt(n), "No, use tabs."))
        write(folder, {f"saved/{n}.jsonl": "\n".join([first, *[reply] * 10, last, ""])})
    return ["transcripts", "saved", "--limit", str(cases)]


def commits(folder: Path, cases: int) -> list[str]:
    """A history of that many commits, each of which adds a file and its test. The newest ten are taken."""

    def data(text: str) -> str:
        return f"data {len(text)}\n{text}\n"

    stream = "".join(
        f"commit refs/heads/main\ncommitter A <a@example.org> {n * 86400} +0000\n{data(f'Add part {n}')}"
        f"M 644 inline src/{n}.sh\n{data('true')}M 644 inline tests/{n}.sh\n{data(f'. ./src/{n}.sh')}"
        for n in range(cases + 1)
    )
    subprocess.run(["git", "init", "-q", "-b", "main", "repo"], cwd=folder, check=True)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder / "repo", input=stream, text=True, check=True)
    return ["commits", "repo", "--check", "sh {tests}", "--limit", "10"]


SOURCES: list[Callable[[Path, int], list[str]]] = [csv, skill_creator, plugin_eval, promptfoo, transcripts, commits]


def main() -> None:
    siftloop = str(Path(sys.argv[1]).resolve())
    sizes = [int(size) for size in sys.argv[2:]] or [100, 10_000]
    table = Table()
    for cases in sizes:
        for source in SOURCES:
            with tempfile.TemporaryDirectory() as name:
                write(Path(name), {**SKILL, "siftloop.yaml": CONFIG, "cases.jsonl": ""})
                words = source(Path(name), cases)
                timing = clock([siftloop, "import", *words, "--json"], Path(name))
            if json.loads(timing.output)["added"] != (10 if source is commits else cases):
                sys.exit(f"{words[0]} lost cases: {timing.output[:1000]}")
            table.add(f"`import {words[0]}`", timing)
    table.show([f"{cases:,}" for cases in sizes])


if __name__ == "__main__":
    main()
