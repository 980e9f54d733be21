"""Has the `examples` rewriter improve a small local model's instruction for routing requests."""

import argparse
import shutil
import sys
from pathlib import Path

import routing
import server


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("siftloop", type=Path)
    parser.add_argument("--size", choices=["1.7B", "360M", "135M"], default="1.7B")
    parser.add_argument("--seed", type=int, default=0, help="picks the cases")
    parser.add_argument("--padded", action="store_true", help="shorten a prompt full of filler")
    options = parser.parse_args()

    routing.load()
    model = server.fetch(options.size)
    # The suite stays, so that its diffs, traces and ledger can be read afterwards.
    folder = server.HERE.parent.parent / "demo-local"
    with server.serve(model) as url:
        shutil.rmtree(folder, ignore_errors=True)
        routing.write_suite(folder, options.seed, model.stem, url, options.padded)
        server.say(f"Improving {folder.name}/instructions/CLAUDE.md for {model.stem}.")
        sys.exit(routing.run_loop(options.siftloop, folder, as_json=False))


if __name__ == "__main__":
    main()
