"""The whole job for several sites. Each stage leaves a file, so that an interrupted job goes on where it stopped."""

import io
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from vedette_cloud.datasets.captures import Labelled
from vedette_cloud.parallel import run_each
from vedette_cloud.retraining.alignment import fit_to_site
from vedette_cloud.retraining.challenger import check_enough, compare, train_challenger
from vedette_cloud.retraining.history import History, load_history, save_history
from vedette_cloud.retraining.task import SensorVerdict, Task, Verdict
from vedette_cloud.retraining.traffic import retrain_on_tables
from vedette_gateway.store.cursors import fingerprint
from vedette_models.bundles.feature_sets import is_machine_bundle
from vedette_models.bundles.file import Bundle, load_bundle
from vedette_models.errors import DataError
from vedette_models.files import write_atomically

STALE_AFTER_S = 3 * 86_400  # an older interrupted job starts afresh, on newer data
FAILED = "Nothing was published:"
Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True)
class Site:
    """One model of one site."""

    name: str
    current: Bundle
    source: str  # where its history is from, for the report
    source_version: str = ""  # changes when the owner corrects the source
    read: Callable[[], History]
    publish: Callable[[Bundle], str]  # returns what became of it

    @property
    def role(self) -> str:
        return f"machine-{self.current.id}" if is_machine_bundle(self.current) else self.current.manifest.kind

    @property
    def title(self) -> str:
        return f"{self.name}, {self.role}" if is_machine_bundle(self.current) else self.name


@dataclass(kw_only=True)
class Job:
    folder: Path
    seed: int = 0
    effort: float = 1
    captures: list[Labelled] = field(default_factory=list)
    ray_address: str | None = None
    failures: dict[str, Exception] = field(default_factory=dict)

    def run(self, sites: list[Site]) -> Iterator[Path]:
        """Yields each site's report. A site that fails is noted in `failures`, and the others go on."""
        by_name = {site.title: site for site in sites}
        tasks = {}
        for site in sites:
            with self._noting_failure(site):
                if task := self._prepare(site):
                    tasks[site.title] = task

        untrained = [task for task in tasks.values() if not task.challenger]
        for task, bundle in self._run_tasks(train_challenger, untrained):
            bundle.save(self._work_folder(by_name[task.site]) / "challenger.bundle")
            tasks[task.site] = replace(task, challenger=bundle)

        trained = [task for task in tasks.values() if task.challenger]
        for task, verdict in self._run_tasks(compare, trained):
            assert task.challenger
            site = by_name[task.site]
            challenger = verdict.bundle if isinstance(verdict, SensorVerdict) else task.challenger
            with self._noting_failure(site):
                yield self._conclude(site, challenger, verdict, task.history.notes)

        for name, error in self.failures.items():
            yield self._report(by_name[name], [f"{FAILED} {error}"])
            if isinstance(error, DataError):  # next time there will be more
                shutil.rmtree(self._work_folder(by_name[name]), ignore_errors=True)

    def run_on_tables(self, sites: list[Site], folders: list[Path]) -> Iterator[Path]:
        """A model of a benchmark's own columns. It is fitted to each site that has rows."""
        best_path = self.folder / "reports" / "tables" / "best-traffic.bundle"
        best = load_bundle(best_path) if best_path.exists() else None
        challenger, verdict = retrain_on_tables(folders, best, self.seed, self.effort)
        if verdict.is_better:
            challenger.save(best_path)
        for site in sites:
            with self._noting_failure(site):
                yield self._conclude(
                    site, *fit_to_site(folders, challenger, verdict, site.read().frame_rows, self.seed, self.effort), []
                )

    @contextmanager
    def _noting_failure(self, site: Site) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failures[site.title] = error

    def _run_tasks(self, function: Callable[[Task], Result], tasks: list[Task]) -> Iterator[tuple[Task, Result]]:
        """Here or on Ray. Yields the tasks that succeed, and notes the others."""
        for task, result in run_each(function, tasks, self.ray_address):
            if isinstance(result, Exception):
                self.failures[task.site] = result
            else:
                yield task, result

    def _work_folder(self, site: Site) -> Path:
        """A job resumes only with the same inputs."""
        capture_sizes = [len(capture.values) for capture in self.captures]
        inputs = f"{site.source} {site.source_version} {site.current.id} {self.seed} {self.effort} {capture_sizes}"
        return self.folder / "jobs" / site.name / f"{site.role}-{fingerprint(inputs)}"

    def _prepare(self, site: Site) -> Task | None:
        """None for a machine's model that no node is scored by, as when a newer one has taken them over."""
        work = self._work_folder(site)
        history_path = work / "history.npz"
        challenger_path = work / "challenger.bundle"
        if history_path.exists() and time.time() - history_path.stat().st_mtime < STALE_AFTER_S:
            kept = "the history and the model" if challenger_path.exists() else "the history"
            print(f"{site.title}: resuming with {kept} from before", file=sys.stderr)
        else:
            for stale in work.parent.glob(f"{site.role}-*"):
                shutil.rmtree(stale)
            content = io.BytesIO()
            save_history(site.read(), content)
            write_atomically(history_path, content.getvalue())
        task = Task(
            site=site.title,
            history=load_history(history_path),
            current=site.current,
            seed=self.seed,
            effort=self.effort,
            captures=self.captures,
            challenger=load_bundle(challenger_path) if challenger_path.exists() else None,
        )
        if is_machine_bundle(site.current) and not task.history.machines:
            shutil.rmtree(work)
            print(f"{site.title}: no node has its channels, so it is left as it is", file=sys.stderr)
            return None
        check_enough(task)
        return task

    def _conclude(self, site: Site, challenger: Bundle, verdict: Verdict | SensorVerdict, notes: list[str]) -> Path:
        """Publishes the challenger if it is better, and writes the report."""
        kept = self.folder / "reports" / site.name / f"latest-{site.role}.bundle"
        challenger.save(kept)
        if verdict.current is None:
            result = f"The new model is the first of its kind. {site.publish(challenger)}"
        elif verdict.is_better:
            result = f"The new model is better. {site.publish(challenger)}"
        else:
            result = "The new model is not better, so nothing was published."
        rows = [("Current", verdict.current_id, verdict.current), ("New", challenger.id, verdict.challenger)]
        columns = verdict.challenger.COLUMNS
        lines = [("Model", *columns), ("---",) * (1 + len(columns))]
        lines += [(f"{label}, {name}", *score.cells()) for label, name, score in rows if score]
        table = [f"| {' | '.join(cells)} |" for cells in lines]
        judged = f"Judged on {verdict.basis}, none of which it was trained on. The new model is kept as {kept.name}."
        report = self._report(site, [result, "\n".join(table), judged, *verdict.notes, *notes])
        shutil.rmtree(self._work_folder(site), ignore_errors=True)
        return report

    def _report(self, site: Site, paragraphs: list[str]) -> Path:
        timestamp = time.strftime("%Y-%m-%d-%H%M%S", time.gmtime())
        path = self.folder / "reports" / site.name / f"{timestamp}-{site.role}.md"
        heading = f"# {site.name}: the {site.role} model, retrained from {site.source}"
        write_atomically(path, ("\n\n".join([heading, *paragraphs]) + "\n").encode())
        return path
