"""What one run costs with each agent program and each grader. The model is scripted, and answers at once.

usage: runs.py SIFTLOOP [ROW ...]
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from scripted import Json, events, serve
from stopwatch import clock, write

TOOLS = Path(__file__).resolve().parent.parent / ".tools"
ECHO = {"kind": "command", "command": ["/bin/echo", "done"]}
ANSWER = {"answer": "done"}


def respond(path: str, body: Json) -> list[Json]:
    verdicts = json.dumps({"verdicts": [{"met": True, "reason": "It says so."}]})
    return events(path, body.get("model", ""), verdicts if "You grade the work" in json.dumps(body) else "done")


def rows(url: str) -> dict[str, tuple[int, Json, Json]]:
    """For each row the number of runs, the suite's settings and the cases' key."""

    def program(kind: str, model: str, path: str = "") -> Json:
        return {"kind": kind, "model": model, "base_url": url + path, "api_key_env": "MADE_UP_KEY", "paid": False}

    claude, codex = program("claude", "claude-opus-5-6"), program("codex", "gpt-5.5", "/v1")
    return {
        "echo, unsandboxed": (1000, {"agent": ECHO, "sandbox": "off"}, ANSWER),
        "echo": (1000, {"agent": ECHO}, ANSWER),
        "claude": (10, {"agent": claude}, ANSWER),
        "codex": (10, {"agent": codex}, ANSWER),
        "copilot": (4, {"agent": program("copilot", "gpt-4.1", "/v1")}, ANSWER),
        "gemini": (4, {"agent": program("gemini", "gemini-2.5-pro")}, ANSWER),
        "opencode": (4, {"agent": program("opencode", "m1", "/v1")}, ANSWER),
        "claude, a trigger": (10, {"agent": claude}, {"triggers": {"s0": False}}),
        "echo, a rubric judged by claude": (10, {"agent": ECHO, "grader": claude}, {"rubric": ["It is done."]}),
    }


def main() -> None:
    siftloop = str(Path(sys.argv[1]).resolve())
    path = f"{TOOLS}/claude/node_modules/.bin:{TOOLS}/agents/node_modules/.bin:{os.environ['PATH']}"
    more = {"PATH": path, "MADE_UP_KEY": "made-up-key"}
    print("| Agent | Runs | Wall s | CPU ms a run | Largest process, MiB |\n" + "|---" * 5 + "|")
    with serve(respond) as url:
        for label, (runs, settings, key) in rows(url).items():
            if sys.argv[2:] and label not in sys.argv[2:]:
                continue
            with tempfile.TemporaryDirectory() as name:
                cases = [{"id": f"c{n}", "prompt": f"Go {n}.", "split": "train", **key} for n in range(runs)]
                files = {
                    "siftloop.yaml": json.dumps({"artifacts": "app", "cases": "cases.json", **settings}),
                    "cases.json": json.dumps(cases),
                    "app/AGENTS.md": "Be brief.\n" * 200,
                }
                for n in range(5):
                    skill = f"---\nname: s{n}\ndescription: Skill {n}.\n---\n" + "A line of a skill.\n" * 200
                    files |= {f"app/{home}/skills/s{n}/SKILL.md": skill for home in (".claude", ".agents")}
                write(Path(name), files)
                timing = clock([siftloop, "score", "--json"], Path(name), more=more)
            if json.loads(timing.output)["score"] != 1:
                sys.exit(f"{label} did not pass every case: {timing.output}")
            figures = f"{timing.wall:.1f} | {timing.cpu / runs * 1000:.1f} | {timing.mebibytes:.0f}"
            print(f"| {label} | {runs} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
