"""The whole job for several sites. Each stage leaves a file, so that an interrupted job goes on where it stopped."""

import io
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from vedette_cloud.datasets.captures import Labelled
from vedette_cloud.retraining.contest import Task, Verdict, check_enough, compare, contest_on_tables, train_challenger
from vedette_cloud.retraining.history import History, load_history, save_history
from vedette_cloud.spread import run_each
from vedette_gateway.outputs.cursor import fingerprint
from vedette_models.bundles.file import Bundle, load_bundle
from vedette_models.errors import DataError
from vedette_models.files import write_atomically

STALE_AFTER_S = 3 * 86_400  # an older interrupted job starts afresh, on newer data
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True)
class Site:
    name: str
    current: Bundle
    source: str  # where its history is from, for the report
    edition: str = ""  # changes when the owner corrects the source
    read: Callable[[], History]
    publish: Callable[[Bundle], str]  # returns what became of it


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
        by_name = {site.name: site for site in sites}
        tasks = {site.name: task for site, task in self._each(self._prepare, sites, lambda site: site.name, None)}

        untrained = [task for task in tasks.values() if not task.challenger]
        for task, bundle in self._each(train_challenger, untrained, lambda task: task.site, self.ray_address):
            bundle.save(self._work(by_name[task.site]) / "challenger.bundle")
            tasks[task.site] = replace(task, challenger=bundle)

        trained = [task for task in tasks.values() if task.challenger]
        verdicts = self._each(compare, trained, lambda task: task.site, self.ray_address)
        finished = self._each(
            lambda pair: self._conclude(by_name[pair[0].site], pair[0].challenger, pair[1], pair[0].history.notes),
            verdicts,
            lambda pair: pair[0].site,
            None,
        )
        yield from (report for _, report in finished)
        for name, error in self.failures.items():
            yield self._report(by_name[name], [f"Nothing was published: {error}"])
            if isinstance(error, DataError):  # next time there will be more
                shutil.rmtree(self._work(by_name[name]), ignore_errors=True)

    def run_on_tables(self, sites: list[Site], folders: list[Path]) -> Iterator[Path]:
        """A model of a benchmark's own columns. It is one model for every site, and runs there in shadow."""
        current = self.folder / "reports" / "tables" / "best-traffic.bundle"
        challenger, verdict = contest_on_tables(
            folders, load_bundle(current) if current.exists() else None, self.seed, self.effort
        )
        if verdict.is_better:
            challenger.save(current)
        for _, report in self._each(
            lambda site: self._conclude(site, challenger, verdict, []), sites, lambda site: site.name, None
        ):
            yield report

    def _each(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        name: Callable[[Item], str],
        ray_address: str | None,
    ) -> Iterator[tuple[Item, Result]]:
        for item, result in run_each(function, items, ray_address):
            if isinstance(result, Exception):
                self.failures[name(item)] = result
            else:
                yield item, result

    def _work(self, site: Site) -> Path:
        """A job resumes only with the same inputs."""
        captures = [len(one.values) for one in self.captures]
        inputs = f"{site.source} {site.edition} {site.current.id} {self.seed} {self.effort} {captures}"
        return self.folder / "jobs" / site.name / f"{site.current.manifest.kind}-{fingerprint(inputs)}"

    def _prepare(self, site: Site) -> Task:
        work = self._work(site)
        saved, challenger = work / "history.npz", work / "challenger.bundle"
        if saved.exists() and time.time() - saved.stat().st_mtime < STALE_AFTER_S:
            print(
                f"{site.name}: resuming with the history{' and the model' * challenger.exists()} from before",
                file=sys.stderr,
            )
        else:
            for stale in work.parent.glob(f"{site.current.manifest.kind}-*"):
                shutil.rmtree(stale)
            content = io.BytesIO()
            save_history(site.read(), content)
            write_atomically(saved, content.getvalue())
        task = Task(
            site=site.name,
            history=load_history(saved),
            current=site.current,
            seed=self.seed,
            effort=self.effort,
            captures=self.captures,
            challenger=load_bundle(challenger) if challenger.exists() else None,
        )
        check_enough(task)
        return task

    def _conclude(self, site: Site, challenger: Bundle | None, verdict: Verdict, notes: list[str]) -> Path:
        assert challenger
        kept = self.folder / "reports" / site.name / f"latest-{site.current.manifest.kind}.bundle"
        challenger.save(kept)
        if verdict.is_better:
            result = f"The new model is better. {site.publish(challenger)}"
        else:
            result = "The new model is not better, so nothing was published."
        rows = [("Current", verdict.current_id, verdict.current), ("New", challenger.id, verdict.challenger)]
        table = ["| Model | False alarms | Faults caught |", "| --- | --- | --- |"]
        table += [f"| {label}, {name} | {score.false_alarms} | {score.caught:.1%} |" for label, name, score in rows]
        judged = f"Judged on {verdict.basis}, none of which it was trained on. The new model is kept as {kept.name}."
        report = self._report(site, [result, "\n".join(table), judged, *verdict.notes, *notes])
        shutil.rmtree(self._work(site), ignore_errors=True)
        return report

    def _report(self, site: Site, paragraphs: list[str]) -> Path:
        kind = site.current.manifest.kind
        path = self.folder / "reports" / site.name / f"{time.strftime('%Y-%m-%d-%H%M%S', time.gmtime())}-{kind}.md"
        heading = f"# {site.name}: the {kind} model, retrained from {site.source}"
        write_atomically(path, ("\n\n".join([heading, *paragraphs]) + "\n").encode())
        return path
