"""Train generated problems that pay for cheating, and judge each result outside the engine.

Exits with 1 if a result is wrongly feasible, or under 95% of the solvable problems are certified.
"""

import argparse
import itertools
import multiprocessing
import os
import shlex
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from families import FAMILIES, Case
from report import complaints, line, table
from trial import try_case


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python bench/cheats", description=__doc__)
    parser.add_argument("binary", help="the dpgpd to test")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--count", type=int, default=300, help="how many problems (default: %(default)s)")
    size.add_argument("--one-each", action="store_true", help="one problem of each family")
    parser.add_argument("--first", type=int, default=0, help="the index to start from")
    parser.add_argument("--family", default="", help=f"only those that start with this: {', '.join(FAMILIES)}")
    parser.add_argument("--flags", type=shlex.split, default=[], help="more for train, as --flags='--features affine'")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, help="problems at once (default: all cores)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="an empty folder for the files, logs and runs")
    args = parser.parse_args()
    families = sum(family.startswith(args.family) for family in FAMILIES)
    if families == 0:
        parser.error(f"no family starts with {args.family!r}")
    if args.one_each:
        args.count = families
    if args.count < 1 or args.jobs < 1 or args.first < 0:
        parser.error("--count and --jobs must be at least 1, and --first at least 0")
    if not shutil.which(args.binary):
        parser.error(f"cannot run {args.binary}")
    if args.keep and args.keep.exists() and (not args.keep.is_dir() or any(args.keep.iterdir())):
        parser.error(f"{args.keep} is not an empty folder")
    return args


def main() -> int:
    args = arguments()
    wanted = (case for case in map(Case, itertools.count(args.first)) if case.family.startswith(args.family))
    cases = list(itertools.islice(wanted, args.count))
    # Spawned workers load NumPy afresh, and so take one core each.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    outcomes = []
    with tempfile.TemporaryDirectory() as scratch, multiprocessing.get_context("spawn").Pool(args.jobs) as pool:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for outcome in pool.imap_unordered(partial(try_case, args.binary, args.flags, folder), cases):
            print(line(outcome), flush=True)
            outcomes.append(outcome)
    print(f"\n{table(outcomes)}")
    failures = complaints(outcomes)
    for failure in failures:
        print(f"FAILED: {failure}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
