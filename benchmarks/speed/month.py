"""A thousand nodes over a simulated month: memory, the page, and a restart."""

import shutil
import time

from benchmarks.speed.live import site
from benchmarks.speed.process import best_of
from benchmarks.speed.site import proc_number, traffic, wait_until_stored
from harness.rooms import DAY
from vedette_gateway.pipeline.pipeline import CHECKPOINT_READINGS_PER_NODE

N_NODES, PERIOD_MIN, PER_MESSAGE = 1000, 5, 48


def month(folder, report, n_days=30):
    with site(folder / "month", N_NODES) as (gateway, publisher, _):
        n_stored, memory = gateway.status()["scored"], []
        for day in range(n_days):
            publisher.send(traffic(N_NODES, range(day * DAY, (day + 1) * DAY, PERIOD_MIN), PER_MESSAGE))
            wait_until_stored(gateway, n_stored := n_stored + N_NODES * DAY // PERIOD_MIN)
            memory.append(proc_number(gateway.process.pid, "status", "VmRSS") / 1000)
        peak = proc_number(gateway.process.pid, "status", "VmHWM") / 1000
        days = ", ".join(f"{memory[day]:.0f} on day {day + 1}" for day in sorted({0, n_days // 2 - 1, n_days - 1}))
        report(f"Memory, 1,000 nodes, {n_stored:,} readings", f"{peak:.0f} MB at most; {days}", "≤ 200 MB, flat")
        if shutil.which("chromium"):
            _time_pages(gateway, report)

        # The worst case: killed just before the next checkpoint.
        gateway.stop()
        gateway.start()
        unsaved = range(n_days * DAY, n_days * DAY + (CHECKPOINT_READINGS_PER_NODE - 1) * PERIOD_MIN, PERIOD_MIN)
        publisher.send(traffic(N_NODES, unsaved, len(unsaved)))
        wait_until_stored(gateway, n_stored := n_stored + N_NODES * len(unsaved))
        gateway.kill()
        publisher.send(traffic(1, range(unsaved.stop, unsaved.stop + 1, PERIOD_MIN)))
        started = time.perf_counter()
        gateway.start(wait=False)
        wait_until_stored(gateway, n_stored + 1)
        report("Scoring again after kill -9, with that stored", f"{time.perf_counter() - started:.1f} s", "≤ 5 s")
        report(
            "`vedette status`, with that stored",
            f"{best_of(5, 'status', '--state', gateway.state.path).cpu_s:.2f} s",
            "≤ 0.3 s",
        )


def _time_pages(gateway, report):
    from harness.browser import chromium

    with chromium() as browser:
        page, times = browser.new_page(base_url=gateway.address), {}
        page.goto("/models")
        for name, path in {"overview": "/", "a day": "/nodes/n500", "a month": "/nodes/n501?hours=744"}.items():
            started = time.perf_counter()
            page.goto(path)
            page.wait_for_selector("section.card" if path == "/" else "canvas")
            times[name] = time.perf_counter() - started
    report(
        "Pages in Chromium, with that stored",
        ", ".join(f"{name} {took:.2f} s" for name, took in times.items()),
        "≤ 1 s",
    )
