"""Trains a challenger on a site's earlier days, and compares it with the current model on the latest ones."""

from typing import Protocol

from vedette_cloud.retraining import machines, sensors, traffic
from vedette_cloud.retraining.task import SensorVerdict, Task, Verdict
from vedette_models.bundles.feature_sets import is_machine_bundle
from vedette_models.bundles.file import Bundle


class _Retrainer(Protocol):
    def check_enough(self, task: Task) -> None: ...
    def train_challenger(self, task: Task) -> Bundle: ...
    def compare(self, task: Task, challenger: Bundle) -> Verdict | SensorVerdict: ...


def check_enough(task: Task) -> None:
    """Raises `DataError` if there is too little to train on."""
    _retrainer(task).check_enough(task)


def train_challenger(task: Task) -> Bundle:
    return _retrainer(task).train_challenger(task)


def compare(task: Task) -> Verdict | SensorVerdict:
    assert task.challenger
    return _retrainer(task).compare(task, task.challenger)


def _retrainer(task: Task) -> _Retrainer:
    if task.current.manifest.kind == "traffic":
        return traffic
    return machines if is_machine_bundle(task.current) else sensors
