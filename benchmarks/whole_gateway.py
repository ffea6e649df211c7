"""Holds the whole gateway to its model over many random sequences, and shows that the model notices a fault.

    python -m benchmarks.whole_gateway [--sequences N] [--first SEED]
    python -m benchmarks.whole_gateway --without-safeguards

With the second, each safeguard is taken out in turn, and sequences run until one breaks a rule.
"""

import argparse
import logging
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from harness.whole.rules import BrokenRuleError, run_sequence
from harness.whole.safeguards import SAFEGUARDS, take_out


def run(seed, without=None):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        if without:
            take_out(without, patch)
        return run_sequence(Path(folder), patch, seed)


def run_all(seeds):
    judged = Counter()
    n_broken = 0
    for seed in seeds:
        try:
            judged.update(run(seed))
        except BrokenRuleError as error:
            n_broken += 1
            print(f"Seed {seed}: {error}\n", flush=True)
    print(f"{len(seeds):,} sequences, {n_broken} with a broken rule. Judged: {dict(judged)}")
    return n_broken


def run_without_each(seeds):
    n_missed = 0
    for name in SAFEGUARDS:
        for seed in seeds:
            try:
                run(seed, without=name)
            except BrokenRuleError as error:
                print(f"Without '{name}', seed {seed} finds: {error.rule}", flush=True)
                break
        else:
            n_missed += 1
            print(f"Without '{name}', nothing is found", flush=True)
    return n_missed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, default=3000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--without-safeguards", action="store_true")
    arguments = parser.parse_args()
    logging.disable()
    seeds = range(arguments.first, arguments.first + arguments.sequences)
    raise SystemExit(bool(run_without_each(seeds) if arguments.without_safeguards else run_all(seeds)))


if __name__ == "__main__":
    main()
