"""Trains a challenger on a site's earlier days, and compares it with the current model on the latest ones."""

from vedette_cloud.retraining import sensors, traffic
from vedette_cloud.retraining.task import RoomVerdict, Task, Verdict
from vedette_models.bundles.file import Bundle


def check_enough(task: Task) -> None:
    """Raises `DataError` if there is too little to train on."""
    if _is_traffic(task):
        traffic.check_enough(task)
    else:
        sensors.check_enough(task)


def train_challenger(task: Task) -> Bundle:
    if _is_traffic(task):
        return traffic.train_challenger(task)
    return sensors.train_challenger(task)


def compare(task: Task) -> Verdict | RoomVerdict:
    assert task.challenger
    if _is_traffic(task):
        return traffic.compare(task, task.challenger)
    return sensors.compare(task, task.challenger)


def _is_traffic(task: Task) -> bool:
    return task.current.manifest.kind == "traffic"
