"""Says which events each rule matches, by the condition tree that pySigma makes of it.

Reads the JSON file {"rules": [...], "events": [...]} that its argument names, and prints a list of
booleans for each rule.
"""

import ipaddress
import json
import re
import sys
from pathlib import Path
from typing import Any

from sigma import conditions, types
from sigma.rule import SigmaRule


def pattern(value: Any) -> str:
    wildcards = {types.SpecialChars.WILDCARD_MULTI: ".*", types.SpecialChars.WILDCARD_SINGLE: "."}
    return "".join(re.escape(part) if isinstance(part, str) else wildcards[part] for part in value.s)


def equals(value: Any, held: str | None, is_keyword: bool = False) -> bool:
    if isinstance(value, types.SigmaExpansion):
        return any(equals(one, held, is_keyword) for one in value.values)
    if isinstance(value, types.SigmaNull):
        return held is None
    if isinstance(value, types.SigmaExists):
        return bool(value.exists == (held is not None))
    if held is None:
        return False
    if isinstance(value, types.SigmaString):
        flags = re.DOTALL if isinstance(value, types.SigmaCasedString) else re.DOTALL | re.IGNORECASE
        return (re.search if is_keyword else re.fullmatch)(pattern(value), held, flags) is not None
    if isinstance(value, types.SigmaRegularExpression):
        chosen = sum(value.sigma_to_python_flags[flag] for flag in value.flags)
        return re.search(str(value.regexp), held, chosen) is not None
    if isinstance(value, types.SigmaCIDRExpression):
        return re.fullmatch("[0-9]+([.][0-9]+){3}", held) is not None and (
            ipaddress.ip_address(held) in value.network
        )
    if isinstance(value, types.SigmaNumber):
        return held == str(value.number)
    raise TypeError(f"no comparison for {value!r}")


def holds(node: Any, event: dict[str, str]) -> bool:
    if isinstance(node, conditions.ConditionAND):
        return all(holds(part, event) for part in node.args)
    if isinstance(node, conditions.ConditionOR):
        return any(holds(part, event) for part in node.args)
    if isinstance(node, conditions.ConditionNOT):
        return not holds(node.args[0], event)
    if isinstance(node, conditions.ConditionValueExpression):
        return any(equals(node.value, held, is_keyword=True) for held in event.values())
    return equals(node.value, event.get(node.field))


def main() -> None:
    asked = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    rules = (SigmaRule.from_yaml(rule) for rule in asked["rules"])
    trees = (rule.detection.parsed_condition[0].parsed for rule in rules)
    print(json.dumps([[holds(tree, event) for event in asked["events"]] for tree in trees]))


if __name__ == "__main__":
    main()
