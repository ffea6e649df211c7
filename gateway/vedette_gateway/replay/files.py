"""Logs and captures through detection, from a fresh state. Each path imports only what it needs."""

from pathlib import Path
from typing import TYPE_CHECKING

from vedette_gateway.records.incident import Incident, final_states
from vedette_gateway.replay.progress import Progress, tell
from vedette_gateway.settings.schema import Settings
from vedette_models.bundles.file import Bundle, Kind, load_bundle, starter_path
from vedette_models.errors import DataError

if TYPE_CHECKING:
    from vedette_gateway.logs.options import LogOptions
    from vedette_gateway.logs.stream import LogStream
    from vedette_gateway.replay.report import Report


class Replay:
    def __init__(self, settings: Settings, bundle: Bundle | None, draws: bool) -> None:
        self.incidents: list[Incident] = []
        self.notes: list[str] = []
        self.report: Report | None = None
        self._settings = settings
        self._given = bundle
        if draws:
            from vedette_gateway.replay import report

            self.report = report.Report()

    def add_logs(self, paths: list[Path], options: "LogOptions", port: str | None) -> None:
        from vedette_gateway.detection.detector import Detector
        from vedette_gateway.detection.replay import replay_readings
        from vedette_gateway.logs.read import open_logs
        from vedette_models.sensor_model import SensorModel

        bundle = self._bundle("sensors")
        model = SensorModel(bundle)
        with Progress() as progress, open_logs(paths, options, progress.reading) as log:
            self._describe(log)
            for machine in model.machines:
                if not any(machine.suits(node, channels) for node, channels in log.channels_by_node.items()):
                    wanted = ", ".join(machine.features.channels[:5])
                    raise DataError(f"no node in these logs is the machine that the model is for, with {wanted}")
            if not port:
                detector = Detector(model, self._settings)
                batches = progress.scoring(log.batches(), log.n_rows)
                followed = self.report.follow(batches, log.spans, detector) if self.report else batches
                self.incidents += replay_readings(detector, followed)
                return
            whole = log.whole()
        from vedette_gateway.replay.through_node import replay_through_node

        self.incidents += replay_through_node(whole, port, bundle, self._settings)

    def add_captures(self, paths: list[Path]) -> None:
        from vedette_gateway.traffic.replay import replay_captures

        intrusions, notes = replay_captures(self._bundle("traffic"), paths)
        self._note(*notes)
        self.incidents = final_states([*self.incidents, *intrusions])

    def _bundle(self, kind: Kind) -> Bundle:
        if self._given and self._given.manifest.kind == kind:
            return self._given
        return load_bundle(starter_path(kind))

    def _describe(self, log: "LogStream") -> None:
        from vedette_gateway.detection.limits.bounds import idle_limits
        from vedette_gateway.wording.limits import describe_unmatched

        self._note(*log.notes, log.describe())
        for limit in idle_limits(self._settings.limits_by_node(), dict.fromkeys(log.spans, log.channels)):
            self._note(f"In the settings: {describe_unmatched(limit)}")

    def _note(self, *notes: str) -> None:
        self.notes += notes
        tell(*notes)
