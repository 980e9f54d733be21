"""The routing task: real users' requests, each of which belongs to one of eight topics.

The requests are CLINC150 (Larson et al. 2019, CC BY 3.0), written and labelled by crowd workers.
"""

import hashlib
import json
import os
import random
import re
import subprocess
import sys
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from server import TOOLS, say

SOURCE = "https://raw.githubusercontent.com/clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de"
CHECKSUMS = {
    "data_full.json": "36923c3705a59e08fe9c3883d8bc2dd966ef93e22cb78ac41171782a698d56e0",
    "domains.json": "b947b579d3b8e74b06f93b01083d8efaff2888b43a3e362533bd88a6e1211b3a",
}
# Each topic, and its domain in the source.
TOPICS = {"auto": "auto_and_commute", "banking": "banking", "cards": "credit_cards",
          "dining": "kitchen_and_dining", "home": "home", "travel": "travel", "utility": "utility",
          "work": "work"}
PER_TOPIC = 113
INSTRUCTION = (
    f"Route the user's request to one topic: {', '.join(list(TOPICS)[:-1])} or {list(TOPICS)[-1]}. "
    'Answer with "Topic: " and the topic.\n'
)
# Advice of the kind that collects in a prompt, none of which bears on the task.
FILLER = [
    "You are a helpful, friendly and professional assistant who always does its very best.",
    "Take a deep breath, read everything with care, and think before you give your reply.",
    "Our company values quality, honesty and respect, and every reply should reflect that.",
    "Never be rude to a user, even if the user is rude first. Stay calm and polite throughout.",
    "These instructions were reviewed last spring and will be reviewed again in due course.",
    "Accuracy is very important to us, so please double-check whatever you are about to say.",
    "Users come from many different backgrounds, so avoid jargon and keep an open mind.",
    "Remember that a good assistant is consistent, reliable, thorough and easy to work with.",
]
# The grammar holds every arm to a valid answer, so that no gain is only one of form.
SETTINGS = {
    "temperature": 0,
    "max_tokens": 12,
    "grammar": 'root ::= "Topic: " (' + " | ".join(f'"{topic}"' for topic in TOPICS) + ")",
}
TRAIN, HELD_OUT, FURTHER = 64, 88, 200
RUNS = 500


@dataclass(frozen=True)
class Request:
    text: str
    label: str


def download(name: str) -> Any:
    path = TOOLS / "routing" / name
    if not path.exists():
        say(f"Downloading {name} of CLINC150.")
        with urllib.request.urlopen(f"{SOURCE}/data/{name}", timeout=60) as reply:
            content = reply.read()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    if hashlib.sha256(path.read_bytes()).hexdigest() != CHECKSUMS[name]:
        sys.exit(f"{path} is not the pinned file; delete it, and try again")
    return json.loads(path.read_bytes())


def load() -> list[Request]:
    """The same number of requests for each topic."""
    if samples := os.environ.get("SIFTLOOP_SAMPLES"):
        lines = (Path(samples) / "routing/sample.jsonl").read_text().splitlines()
        return [Request(row["text"], row["label"]) for row in map(json.loads, lines)]
    data, domains = download("data_full.json"), download("domains.json")
    requests = []
    for topic, domain in TOPICS.items():
        texts = {text for part in ("train", "val", "test") for text, intent in data[part]
                 if intent in domains[domain] and not re.search(r"\d{5}", text)}
        requests += [Request(it, topic) for it in random.Random(0).sample(sorted(texts), PER_TOPIC)]
    return requests


def split(seed: int) -> tuple[list[Request], list[Request], list[Request]]:
    """Train, held-out and further cases, each with as many of every topic."""
    requests, luck = load(), random.Random(seed)
    luck.shuffle(requests)
    by_topic = [[it for it in requests if it.label == topic] for topic in TOPICS]
    dealt = [request for turn in zip(*by_topic) for request in turn]
    return dealt[:TRAIN], dealt[TRAIN:][:HELD_OUT], dealt[TRAIN + HELD_OUT:][:FURTHER]


def with_examples(requests: list[Request]) -> str:
    examples = "".join(f"\nInput: {it.text}\nTopic: {it.label}\n" for it in requests)
    return f"{INSTRUCTION}\n## Examples\n{examples}" if requests else INSTRUCTION


def write_suite(folder: Path, seed: int, model: str, url: str, padded: bool = False) -> None:
    train, held_out, further = split(seed)
    instruction = INSTRUCTION
    if padded:
        # A prompt that already works. In one block, its examples are deleted together or not at all.
        block = with_examples(further[:len(TOPICS)]).replace("## Examples\n", "Examples:\n```") + "```\n"
        instruction = "\n\n".join([*FILLER, block])
        # Ruling out a loss takes more cases than showing a large gain.
        held_out += further[len(TOPICS):]
    for part in ("instructions", "keys", "home"):
        (folder / part).mkdir(parents=True)
    (folder / "instructions/CLAUDE.md").write_text(instruction)
    lines = []
    for number, request in enumerate(train + held_out):
        side = "train" if number < TRAIN else "holdout"
        lines.append(json.dumps({"id": f"r{number:03}", "prompt": request.text, "split": side}))
        key = {"answer": {"final": request.label}}
        (folder / f"keys/r{number:03}.json").write_text(json.dumps(key))
    (folder / "cases.jsonl").write_text("\n".join(lines) + "\n")
    agent = {"kind": "openai", "model": model, "base_url": url, "tools": [], "deterministic": True}
    config: dict[str, Any] = {
        "artifacts": "instructions",
        "cases": "cases.jsonl",
        "keys": "keys",
        "agent": {**agent, "settings": SETTINGS},
        "rewriter": {"kind": "examples"},
        "budget": {"runs": RUNS},
        "jobs": 1,
    }
    if padded:
        config |= {"objective": "cost", "margin": 0.1, "budget": {"runs": 2 * len(held_out) + 3 * TRAIN}}
    (folder / "siftloop.yaml").write_text(json.dumps(config, indent=2))


def run_loop(siftloop: Path, folder: Path, as_json: bool) -> Any:
    env = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"),
           "TERM": os.environ.get("TERM", "dumb")}
    command = [str(siftloop.resolve()), "loop"]
    if as_json:
        return json.loads(subprocess.check_output([*command, "--json"], cwd=folder, env=env))
    return subprocess.call(command, cwd=folder, env=env)
