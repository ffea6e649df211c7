"""Reads sensor logs, whole or as a stream. Whatever is skipped or assumed is said in the notes."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

from vedette_gateway.logs.log import Log
from vedette_gateway.logs.nodes import DEFAULT_NODE, valid_names
from vedette_gateway.logs.one_file import read_file
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.logs.stream import LogStream, merge_streams
from vedette_models.errors import DataError

__all__ = ["Log", "open_logs", "read_log", "read_logs"]

OnProgress = Callable[[Path, float], None]  # with the share of that file that has been read


def read_log(path: Path, options: LogOptions) -> Log:
    return read_logs([path], options)


def read_logs(paths: Sequence[Path], options: LogOptions) -> Log:
    """As one table in memory."""
    with open_logs(paths, options) as stream:
        return stream.whole()


def open_logs(paths: Sequence[Path], options: LogOptions, on_progress: OnProgress = lambda *_: None) -> LogStream:
    """Files with no node column are one node if they hold different channels or times, and else one node each."""
    logs = []
    for path in paths:
        try:
            logs.append(read_file(path, options, partial(on_progress, path)))
        except DataError as error:
            raise DataError(f"{path}: {error}") from error
    for node in options.node_units:
        if not any(node in log.nodes for log in logs):
            raise DataError(f"--unit names {node!r}, which is no node in these logs")
    if len(logs) == 1:
        return logs[0]
    if not options.node:
        _name_after_files(paths, logs)
    return merge_streams(logs)


def _name_after_files(paths: Sequence[Path], logs: list[LogStream]) -> None:
    unnamed = [index for index, log in enumerate(logs) if log.nodes == [DEFAULT_NODE]]
    if not any(_overlap(logs[first], logs[second]) for first, second in combinations(unnamed, 2)):
        return
    stems = [paths[index].name.partition(".")[0] for index in unnamed]
    names = list(map(valid_names(stems).__getitem__, stems))
    are_unique = len(set(names)) == len(names)
    for number, (name, index) in enumerate(zip(names, unnamed, strict=True), 1):
        logs[index].nodes = [name if are_unique else f"{name[:28]}-{number}"]


def _overlap(first: LogStream, second: LogStream) -> bool:
    starts, ends = zip(first.spans[DEFAULT_NODE], second.spans[DEFAULT_NODE], strict=True)
    return bool(max(starts) < min(ends) and set(first.channels) & set(second.channels))
