"""The machine's model on labelled tables, with and without its two halves, as JSON. Each figure is AUC-PR.

python -m benchmarks.tables DIR

DIR holds tables/; docs/machines.md says where they are from.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from harness.rooms import starter
from vedette_models.series.scoring import WITHOUT_NETWORK
from vedette_models.tables.features import DEFAULT_PERIOD_MS, features_for
from vedette_models.tables.learning import learn
from vedette_models.tables.model import Rows, latest_rows
from vedette_models.tables.scoring import TableScorer

METHODS = {
    "restadm": starter().reconstructor,
    "no_network": WITHOUT_NETWORK,
    "no_rbf": starter().reconstructor._replace(uses_rbf=False),
}


def judge(path):
    rows = pd.read_csv(path)
    n_learned = int(path.name.split(".train-")[1].partition(".")[0])
    is_fault = rows.pop("label")[n_learned:] > 0
    numbers = rows.select_dtypes("number")
    learned, later = np.split(numbers.loc[:, numbers[:n_learned].notna().any()].to_numpy(float), [n_learned])
    learned = latest_rows(Rows(learned)).values
    features = features_for(tuple(map(str, range(learned.shape[1]))), DEFAULT_PERIOD_MS, len(learned))
    figures = {}
    for name, reconstructor in METHODS.items():
        scorer = TableScorer(features, reconstructor, learn(features, reconstructor, learned, None))
        figures[name] = average_precision_score(is_fault, np.nan_to_num(scorer.score(later).total))
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    results = {"model": starter().id}
    for folder in sorted(parser.parse_args().folder.glob("tables/*")):
        paths = sorted(folder.glob("*.csv.gz"))
        # GECCO is one table. Its labels tuned nothing, though the starter trained on its first rows.
        parts = {"test": paths} if len(paths) == 1 else {"tuning": paths[::2], "test": paths[1::2]}
        results[folder.name] = {
            part: {"tables": len(own)} | pd.DataFrame(map(judge, own)).mean().round(3).to_dict()
            for part, own in parts.items()
        }
    print(json.dumps(results, indent=1))
