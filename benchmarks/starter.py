"""Trains the starter for sensors, on simulated places and on the training part of the public data.

python -m benchmarks.starter DATA --out models/vedette_models/bundles/starter/sensors.bundle
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from vedette_cloud.training.restadm.network import Plan, train_network
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.logs.read import read_logs
from vedette_models.arrays import Doubles
from vedette_models.rooms.recording import Recording

HALLS = ("01", "07", "09", "09-rooms", "17", "21", "36", "40", "44", "44-rooms", "66", "87")
SITES = (*(f"heathack-{number}" for number in HALLS), "baltimore-a", "open-smart-home", "greenhouse-bleiswijk")
PLUGS = ("freezer_D36601", "refrigerator_599393")
PLAN = Plan(n_rooms=400, n_updates=20_000)


def site_logs(data: Path) -> list[Recording]:
    paths = [path for path in sorted(data.glob("sites/*/*.csv.gz")) if path.name.partition(".")[0] in SITES]
    logs = [recording for path in paths for recording in read_logs([path], LogOptions()).recordings().values()]
    plugs = read_logs([data / "equipment/fridge-plugs.csv.gz"], LogOptions()).recordings()
    return logs + [plugs[node] for node in PLUGS]


def training_rows(data: Path) -> list[Doubles]:
    """Of every other table of each set, by name. Their later rows, and the other tables, are not read."""
    tables = []
    for folder in sorted(data.glob("tables/*")):
        for path in sorted(folder.glob("*.csv.gz"))[::2]:
            n_rows = int(path.name.split(".train-")[1].partition(".")[0])
            rows = pd.read_csv(path, nrows=n_rows)
            rows = rows[rows.pop("label") == 0].select_dtypes("number").dropna(axis=1, how="all")
            tables.append(rows.to_numpy(float))
    tables += [np.loadtxt(path, delimiter=",") for path in sorted(data.glob("ServerMachineDataset/train/*"))[::2]]
    return tables


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    train_network(PLAN, site_logs(arguments.data), training_rows(arguments.data)).save(arguments.out)
