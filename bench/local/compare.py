"""Repeats the local loop on several splits, beside simple baselines and GEPA.

Every instruction is scored on further cases, which no optimiser has had.
"""

import argparse
import json
import random
import shutil
import sqlite3
import subprocess
import urllib.request
from collections import Counter
from pathlib import Path
from statistics import mean
from typing import Any

import gepa
import routing
import server
from routing import Request


class Model:
    """At temperature 0 a reply never changes, so each is asked for once and kept."""

    def __init__(self, name: str, url: str) -> None:
        self.name, self.url = name, url
        self.kept = sqlite3.connect(server.TOOLS / f"replies-{name}.sqlite")
        self.kept.execute("create table if not exists replies (request primary key, reply)")

    def reply(self, instruction: str, text: str) -> str:
        messages = [{"role": "system", "content": instruction}, {"role": "user", "content": text}]
        body = json.dumps({"model": self.name, "messages": messages, **routing.SETTINGS})
        for (reply,) in self.kept.execute("select reply from replies where request = ?", [body]):
            return str(reply)
        headers = {"content-type": "application/json"}
        request = urllib.request.Request(f"{self.url}/chat/completions", body.encode(), headers)
        reply = json.load(server.DIRECT.open(request))["choices"][0]["message"]["content"]
        with self.kept:
            self.kept.execute("insert into replies values (?, ?)", [body, reply])
        return str(reply)

    def score(self, instruction: str, requests: list[Request]) -> float:
        return mean(is_right(it, self.reply(instruction, it.text)) for it in requests)


def is_right(request: Request, reply: str) -> bool:
    return reply == f"Topic: {request.label}"


class Adapter:
    """Gives GEPA our proposer, with all that our loop gives it: every train case, each reply that
    has been paid for, and the edits that were rejected. A repeated run costs GEPA nothing."""

    def __init__(self, model: Model, proposer: Path, train: list[Request]) -> None:
        self.model, self.proposer, self.train = model, proposer, train
        self.replies: dict[str, dict[Request, str]] = {}
        self.children: dict[str, list[str]] = {}
        self.rewrites = 0

    def spent(self) -> int:
        return self.rewrites + sum(map(len, self.replies.values()))

    def evaluate(self, batch: list[Request], candidate: dict[str, str],
                 capture_traces: bool = False) -> Any:
        replies = self.replies.setdefault(candidate["text"], {})
        for request in batch:
            replies[request] = self.model.reply(candidate["text"], request.text)
        scores = [float(is_right(it, replies[it])) for it in batch]
        return gepa.EvaluationBatch([replies[it] for it in batch], scores, batch)

    def make_reflective_dataset(self, candidate: Any, batch: Any, components: Any) -> Any:
        return {"text": [{}]}

    def propose_new_texts(self, candidate: dict[str, str], dataset: Any, components: Any) -> Any:
        text = candidate["text"]
        replies, earlier = self.replies[text], self.children.setdefault(text, [])
        cases = [{"prompt": it.text, "label": it.label, "reply": replies.get(it),
                  "is_wrong": it in replies and not is_right(it, replies[it])} for it in self.train]
        rejected = [{"diff": diff, "reason": ""} for diff in earlier]
        request = {"content": text, "rejected": rejected, "max_changed_lines": 40,
                   "max_bytes": 40_000}
        new = subprocess.check_output([self.proposer], text=True, input=json.dumps([request, cases]))
        changed = set(new.splitlines()) ^ set(text.splitlines())
        earlier.append("".join(f"+{line}\n" for line in changed))
        self.rewrites += 1
        return {"text": new}


class Silent:
    def log(self, message: str) -> None:
        pass


def by_gepa(model: Model, proposer: Path, seed: int, minibatch: int, validation: int) -> str:
    """It needs no certificate, so it searches with the whole budget, and may pass it."""
    train, held_out, _ = routing.split(seed)
    adapter = Adapter(model, proposer, train)
    result: Any = gepa.optimize(
        seed_candidate={"text": routing.INSTRUCTION}, trainset=train, valset=held_out[:validation],
        adapter=adapter, candidate_selection_strategy="current_best", seed=seed, logger=Silent(),
        reflection_minibatch_size=minibatch,
        stop_callbacks=lambda state: adapter.spent() >= routing.RUNS or state.i > routing.RUNS,
    )
    return str(result.best_candidate["text"])


def at_random(seed: int, count: int) -> str:
    return routing.with_examples(random.Random(seed).sample(routing.split(seed)[0], count))


def by_loop(siftloop: Path, model: Model, seed: int, again: bool) -> Any:
    folder = server.TOOLS / f"bench-local/{model.name}-{seed}"
    result = folder / "result.json"
    if again or not result.exists():
        shutil.rmtree(folder, ignore_errors=True)
        routing.write_suite(folder, seed, model.name, model.url)
        summary = routing.run_loop(siftloop, folder, as_json=True)
        text = (Path(summary["candidate"]) / "CLAUDE.md").read_text()
        result.write_text(json.dumps({**summary, "text": text}))
    return json.loads(result.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("siftloop", type=Path)
    parser.add_argument("proposer", type=Path)
    parser.add_argument("--size", choices=["1.7B", "360M", "135M"], default="1.7B")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--minibatch", type=int, default=16, help="GEPA's")
    parser.add_argument("--validation", type=int, default=64, help="GEPA's cases to select on")
    parser.add_argument("--resume", action="store_true", help="keep the loops that have ended")
    options = parser.parse_args()

    file = server.fetch(options.size)
    print("| Split | Outcome | Runs | Examples | Majority | Plain | Random | GEPA | siftloop |")
    print("|---" * 9 + "|")
    with server.serve(file) as url:
        model, rows = Model(file.stem, url), []
        for seed in options.seeds:
            further = routing.split(seed)[2]
            ours = by_loop(options.siftloop, model, seed, again=not options.resume)
            server.say(f"Split {seed}: running GEPA, and scoring on the further cases.")
            theirs = by_gepa(model, options.proposer, seed, options.minibatch, options.validation)
            count = ours["text"].count("\nInput: ")
            texts = [routing.INSTRUCTION, at_random(seed, count), theirs, ours["text"]]
            majority = max(Counter(it.label for it in further).values()) / len(further)
            rows.append([majority, *(model.score(text, further) for text in texts)])
            cells = [seed, ours["outcome"], ours["runs"], count]
            print("|", " | ".join([*map(str, cells), *(f"{it:.3f}" for it in rows[-1])]), "|",
                  flush=True)
    print("| Mean | | | |", " | ".join(f"{mean(column):.3f}" for column in zip(*rows)), "|")


if __name__ == "__main__":
    main()
