"""RESTADM on labelled tables, beside its two halves alone and three rivals, as JSON: AUC-PR, and seconds of CPU.

python -m benchmarks.tables DIR

DIR holds tables/ and ServerMachineDataset/; docs/machines.md says where they are from. It needs the `bench` extra.
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pyod.models.auto_encoder import AutoEncoder
from pyod.models.iforest import IForest
from river import anomaly, preprocessing
from sklearn.metrics import average_precision_score

import vedette
from harness.rooms import starter
from vedette_cloud.datasets.series import load_series
from vedette_cloud.studies.series.study import TUNING_MACHINES
from vedette_models.series.scoring import WITHOUT_NETWORK
from vedette_models.tables.features import DEFAULT_PERIOD_MS, features_for
from vedette_models.tables.learning import learn
from vedette_models.tables.scoring import TableScorer

SMOOTHING = 0.2  # the newest row's weight, as in RESTADM's own score


def restadm(learned):
    """Like each method here, it fits, and returns what scores."""
    model = vedette.fit(learned)
    return lambda rows: model.score(rows)["score"].to_numpy()


def ablation(learned, reconstructor):
    features = features_for(tuple(map(str, range(learned.shape[1]))), DEFAULT_PERIOD_MS, len(learned))
    scorer = TableScorer(features, reconstructor, learn(features, reconstructor, learned, None))
    return lambda rows: scorer.score(rows).total


def pyod(learned, make):
    return make().fit(learned).decision_function


def half_space_trees(learned):
    """It goes on learning as it scores, as it is meant to."""
    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
    for row in learned.tolist():
        model.learn_one(dict(enumerate(row)))

    def score(row):
        result = model.score_one(row)
        model.learn_one(row)
        return result

    return lambda rows: np.array([score(dict(enumerate(row))) for row in rows.tolist()])


OURS = {
    "restadm": restadm,
    "no_network": partial(ablation, reconstructor=WITHOUT_NETWORK),
    "no_rbf": partial(ablation, reconstructor=starter().reconstructor._replace(uses_rbf=False)),
}
RIVALS = {
    "iforest": partial(pyod, make=partial(IForest, random_state=0)),
    "autoencoder": partial(pyod, make=partial(AutoEncoder, verbose=0)),
    "half_space_trees": half_space_trees,
}


def judge(table):
    """The rivals take no missing value, and judge each row alone. So theirs are filled, and their scores smoothed."""
    learned, later, is_fault = table
    figures = {}
    for name, fit in (OURS | RIVALS).items():
        rows = np.vstack([learned, later])
        if name in RIVALS:
            rows = pd.DataFrame(rows).ffill().fillna(pd.Series(np.nanmedian(learned, axis=0))).to_numpy()
        began_s = time.process_time()
        score = fit(rows[: len(learned)])
        fitted_s = time.process_time()
        scores = np.nan_to_num(score(rows[len(learned) :]))
        figures[name] = {"fit_s": fitted_s - began_s, "score_s": time.process_time() - fitted_s}
        if name in RIVALS:
            scores = pd.Series(scores).ewm(alpha=SMOOTHING).mean()
        figures[name]["auc_pr"] = average_precision_score(is_fault, scores)
    return pd.DataFrame(figures)


def read_table(path):
    rows = pd.read_csv(path)
    n_learned = int(path.name.split(".train-")[1].partition(".")[0])
    is_fault = rows.pop("label")[n_learned:] > 0
    numbers = rows.select_dtypes("number")
    learned, later = np.split(numbers.loc[:, numbers[:n_learned].notna().any()].to_numpy(float), [n_learned])
    return learned[~np.isnan(learned).all(axis=1)], later, is_fault


def untuned_tables(folder):
    """By set. GECCO is one table, whose labels tuned nothing."""
    for own in sorted(folder.glob("tables/*")):
        paths = sorted(own.glob("*.csv.gz"))
        yield own.name, list(map(read_table, paths[1::2] or paths))
    machines = [one for one in load_series("smd", folder / "ServerMachineDataset") if one.name not in TUNING_MACHINES]
    yield "SMD", [(one.train.astype(float), one.test.astype(float), one.labels) for one in machines]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    torch.set_num_threads(1)
    results = {"model": starter().id}
    for name, tables in untuned_tables(parser.parse_args().folder):
        means = sum(map(judge, tables)) / len(tables)
        sizes = {"rows_learned": np.mean([len(table[0]) for table in tables]).round()}
        sizes["rows_scored"] = np.mean([len(table[1]) for table in tables]).round()
        results[name] = {"tables": len(tables), **sizes, **means.round(3).to_dict()}
    print(json.dumps(results, indent=1))
