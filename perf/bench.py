"""Runs benchmarks beside their references. docs/performance.md gives the method."""

import argparse
import json
import os
import sys
from pathlib import Path

from benchmarks import (
    interfaces,
    model,
    observe,
    physics,
    recordings,
    scaling,
    scenes,
    sweep,
    transport,
)
from benchmarks.harness import Failure, Settings

BENCHMARKS = {
    **scenes.BENCHMARKS,
    **scaling.BENCHMARKS,
    **observe.BENCHMARKS,
    **physics.BENCHMARKS,
    **transport.BENCHMARKS,
    **model.BENCHMARKS,
    **interfaces.BENCHMARKS,
    **recordings.BENCHMARKS,
    **sweep.BENCHMARKS,
}


def main():
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(BENCHMARKS))
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")
    parser.add_argument("--seconds", type=float, default=10, help="the length of a run (10)")
    parser.add_argument("--seed", type=int, default=1, help="the scenes' seed (1)")
    parser.add_argument("--clients", type=int, default=1000, help="the bots in a crowd (1000)")
    parser.add_argument("--build", type=Path, default=Path("build"), help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    for name in arguments.names:
        if name not in BENCHMARKS:
            parser.error(f"no benchmark is called {name!r}: choose from {', '.join(BENCHMARKS)}")
    if not 6 <= arguments.seconds <= 3600:
        parser.error("--seconds must be from 6, which a steady state needs, to 3600")
    if arguments.clients < 1:
        parser.error("--clients must be at least 1")
    if len(os.sched_getaffinity(0)) < 2:
        print("only one CPU is available, so the load disturbs the server", file=sys.stderr)

    settings = Settings(arguments.build, arguments.seconds, arguments.seed, arguments.clients)
    results = {}
    failed = False
    for name in arguments.names or BENCHMARKS:
        try:
            table = BENCHMARKS[name](settings)
        except Failure as failure:
            print(f"{name}: {failure}", file=sys.stderr)
            failed = True
            continue
        results[name] = table.rows
        failed |= any(row.get("wrong") for row in table.rows)
        if not arguments.json:
            print(table.render(), end="\n\n", flush=True)
    if arguments.json:
        print(json.dumps(results))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
