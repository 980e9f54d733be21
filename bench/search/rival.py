"""The rivals, on a simulated world. Each pays one call for a run and one for a rewrite.

None pays for a proof. Each gives, for every budget, the edits that it would return.
"""

import json
import random
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import gepa
from gepa.core.adapter import EvaluationBatch
from simulator import Simulator

Candidate = dict[str, str]
Edits = list[dict[str, Any]]
Feedback = Mapping[str, Sequence[Mapping[str, Any]]]
# The calls spent so far, and the best edits at that time.
Progress = list[tuple[int, Edits]]
CASES = 60
TRAIN = [case for case in range(CASES) if case % 3 != 2]
HELD_OUT = [case for case in range(CASES) if case % 3 == 2]


class Agent:
    """Runs and rewrites, with their cost."""

    def __init__(self, simulator: Simulator, world: dict[str, Any], reuse: bool) -> None:
        self.ask = partial(simulator.ask, world=world)
        self.seed = world["seed"]
        self.loads = self.ask("loads", cases=CASES)
        self.skills = 1 + max(map(max, self.loads))
        self.reuse = reuse
        self.known: dict[tuple[int, ...], float] = {}
        self.spent = self.proposals = 0

    def run(self, edits: Edits, cases: list[int]) -> list[float]:
        """With `reuse`, a case is run again only once a file that it reads has changed."""
        keys = [(c, *(e["number"] for e in edits if e["skill"] in self.loads[c])) for c in cases]
        new = [key for key in keys if not self.reuse or key not in self.known]
        scores = self.ask("run", edits=edits, cases=[key[0] for key in new], luck=self.spent)
        self.spent += len(new)
        self.known.update(zip(new, scores, strict=True))
        return [self.known[key] for key in keys]

    def blame(self, cases: Sequence[int], scores: Sequence[float]) -> int:
        """The skill that is read by the runs that lost most."""
        runs = list(zip(cases, scores, strict=True))
        return max(
            range(self.skills),
            key=lambda skill: sum(1 - score for case, score in runs if skill in self.loads[case]),
        )

    def propose(self, edits: Edits, skill: int, failing: list[int]) -> Edits:
        shown = [case for case in failing if skill in self.loads[case]]
        if not shown:
            return []
        self.spent += 1
        self.proposals += 1
        return [self.ask("propose", edits=edits, skill=skill, shown=shown, number=self.proposals)]


def edits_of(candidate: Candidate) -> Edits:
    lines = (line for text in candidate.values() for line in text.splitlines())
    return sorted(map(json.loads, lines), key=lambda edit: edit["number"])


class Adapter:
    """For GEPA. A component is one skill, whose text is a line of JSON for each edit."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent

    def evaluate(
        self, batch: list[int], candidate: Candidate, capture_traces: bool = False
    ) -> EvaluationBatch[int, int]:
        scores = self.agent.run(edits_of(candidate), batch)
        return EvaluationBatch(batch, scores, batch if capture_traces else None)

    def make_reflective_dataset(
        self, candidate: Candidate, runs: EvaluationBatch[int, int], components: list[str]
    ) -> Feedback:
        scored = list(zip(runs.outputs, runs.scores, strict=True))
        return {key: [{"case": case} for case, score in scored if score < 1] for key in components}

    def propose_new_texts(
        self, candidate: Candidate, feedback: Feedback, components: list[str]
    ) -> Candidate:
        def rewritten(skill: str) -> str:
            failing = [run["case"] for run in feedback[skill]]
            added = self.agent.propose(edits_of(candidate), int(skill), failing)
            return candidate[skill] + "".join(json.dumps(edit) + "\n" for edit in added)

        return {skill: rewritten(skill) for skill in components}


class Silence:
    def log(self, message: str) -> None:
        pass


def with_gepa(
    agent: Agent, budget: int, blame: bool = False, valset: list[int] = HELD_OUT, **settings: Any
) -> Progress:
    progress: Progress = []

    def is_over(state: Any) -> bool:
        scores = state.program_full_scores_val_set
        best = max(range(len(scores)), key=scores.__getitem__)
        progress.append((agent.spent, edits_of(state.program_candidates[best])))
        return agent.spent >= budget or len(progress) > budget

    def blamed(state: Any, cases: list[int], scores: list[float], *_: Any) -> list[str]:
        return [str(agent.blame(cases, scores))]

    adapter: Any = Adapter(agent)
    stop: Any = is_over
    gepa.optimize(
        seed_candidate={str(skill): "" for skill in range(agent.skills)},
        trainset=TRAIN,
        valset=valset,
        adapter=adapter,
        stop_callbacks=stop,
        track_best_outputs=False,
        logger=Silence(),
        seed=agent.seed,
        **(settings | ({"module_selector": blamed} if blame else {})),
    )
    return progress


def climb(agent: Agent, budget: int, cases: list[int], blindly: bool = False) -> Progress:
    """One edit a round. It is kept if a full pass scores more, or, blindly, with no run at all."""
    edits: Edits = []
    progress: Progress = []
    dice = random.Random(agent.seed)
    scores = agent.run(edits, cases)
    while agent.spent < budget and min(scores) < 1:
        failing = [case for case, score in zip(cases, scores, strict=True) if score < 1]
        shown = dice.sample(failing, min(3, len(failing)))
        skill = agent.blame(shown, [scores[cases.index(case)] for case in shown])
        tried = edits + agent.propose(edits, skill, shown)
        after = scores if blindly else agent.run(tried, cases)
        if blindly or sum(after) > sum(scores):
            edits, scores = tried, after
        progress.append((agent.spent, edits))
    return progress


TUNED = partial(with_gepa, candidate_selection_strategy="current_best")
# Each rival's settings. Of a rival's variants, the table gives whichever did best in that cell.
RIVALS: dict[str, list[Callable[[Agent, int], Progress]]] = {
    "GEPA": [with_gepa],
    "GEPA, tuned": [
        partial(TUNED, blame=True),
        partial(TUNED, module_selector="all"),
        partial(TUNED, blame=True, valset=TRAIN),
        partial(TUNED, blame=True, reflection_minibatch_size=8),
    ],
    "Hill climbing": [partial(climb, cases=TRAIN), partial(climb, cases=TRAIN[:20])],
    "Blind keeping": [partial(climb, cases=TRAIN[:20], blindly=True)],
}


def gains(
    simulator: Simulator, world: dict[str, Any], name: str, budgets: list[int]
) -> list[list[float]]:
    """By variant and budget, the true gain. A smaller budget only cuts the same search short."""
    found = []
    for optimise in RIVALS[name]:
        agent = Agent(simulator, world, reuse=name != "GEPA")
        progress = [(0, []), *optimise(agent, max(budgets))]
        ends = [[edits for spent, edits in progress if spent <= most][-1] for most in budgets]
        found.append([agent.ask("gain", edits=edits) for edits in ends])
    return found
