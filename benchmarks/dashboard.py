"""What the dashboard costs the pipeline, and whether its memory grows. Prints two Markdown tables.

python benchmarks/dashboard.py [--minutes 10]
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import psutil
from table import print_table

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from chromium import chromium
from rig import Rig

FLAT_OUT = {"a message each": ["--speed", "max"], "`--batch`": ["--speed", "max", "--batch"]}
SET_UPS = ("No dashboard", "Dashboard, no page open", "Page open")
SAMPLES_PER_STREAM = 3
MEGABYTE = 1e6


class Bench:
    def __init__(self, rig, browser):
        self._rig, self._browser = rig, browser
        self._broker = rig.start("broker", "--port", 0).says("Broker:").stdout.strip()
        self._watcher = rig.watch(SimpleNamespace(port=urlsplit(self._broker).port), "keelwatch/main/metrics")

    def start_dashboard(self):
        return self._rig.start("dashboard", "--broker", self._broker, "--port", 0).says("/\n")

    def open_page(self, dashboard):
        page = self._browser.new_page(viewport={"width": 1440, "height": 1080})
        page.goto(dashboard.stdout.strip())
        return page

    def start_pipeline(self, options):
        """Returns once verdicts are flowing. They flow until it is interrupted."""
        began = time.time() * 1000
        endless = "--detections", 10**12
        run = self._rig.start("run", "--no-dashboard", "--json", "--broker", self._broker, *endless, *options)
        self._watcher.latest("metrics", lambda metrics: metrics["time"] > began and metrics["detections"])
        return run

    def rate(self, set_up, options, seconds):
        dashboard = self.start_dashboard() if set_up != SET_UPS[0] else None
        page = self.open_page(dashboard) if set_up == SET_UPS[2] else None
        run = self.start_pipeline(options)
        time.sleep(seconds)
        if page:
            assert page.locator("#verdicts li").count(), "the page shows no verdicts"
        result = json.loads(run.interrupt().stdout)
        if page:
            page.close()
        if dashboard:
            dashboard.interrupt()
        return result["verdicts"] / result["seconds"]

    def memory(self, minutes):
        """Rows for one page that stays open while three streams pass, at the scenario's pace and then flat out."""
        dashboard = self.start_dashboard()
        page, server = self.open_page(dashboard), psutil.Process(dashboard.popen.pid)
        inspector = page.context.new_cdp_session(page)
        streams = {"real pace": [], **FLAT_OUT}
        step, done = minutes / len(streams) / SAMPLES_PER_STREAM, 0
        for stream, options in streams.items():
            run = self.start_pipeline(options)
            for _ in range(SAMPLES_PER_STREAM):
                since = len(self._watcher.on("metrics"))
                server.cpu_percent()
                time.sleep(60 * step)
                done += step
                rate = statistics.mean(metrics["rate"] for metrics in self._watcher.on("metrics")[since - 1 :])
                inspector.send("HeapProfiler.collectGarbage")
                yield [
                    f"{done:.1f}",
                    stream,
                    f"{rate:,.0f}",
                    f"{inspector.send('Runtime.getHeapUsage')['usedSize'] / MEGABYTE:.1f}",
                    f"{inspector.send('Memory.getDOMCounters')['nodes']:,}",
                    f"{self._renderer_bytes() / MEGABYTE:.0f}",
                    f"{server.memory_info().rss / MEGABYTE:.0f}",
                    f"{server.cpu_percent():.1f}%",
                ]
            run.interrupt()

    def _renderer_bytes(self):
        processes = self._browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
        busiest = max((one for one in processes if one["type"] == "renderer"), key=lambda one: one["cpuTime"])
        return psutil.Process(busiest["id"]).memory_info().rss


def throughput(bench, rounds, seconds):
    """The set-ups take turns, so that a change in the machine's load falls on them alike."""
    for stream, options in FLAT_OUT.items():
        turns = [[bench.rate(set_up, options, seconds) for set_up in SET_UPS] for _ in range(rounds)]
        alone, *others = map(statistics.median, zip(*turns, strict=True))
        yield [stream, f"{alone:,.0f}", *(f"{rate:,.0f} ({rate / alone - 1:+.0%})" for rate in others)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=10, help="how long the page stays open")
    parser.add_argument("--rounds", type=int, default=3, help="throughput is the median of this many runs")
    parser.add_argument("--seconds", type=float, default=10, help="the length of each of those runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        rig = Rig(Path(folder))
        try:
            bench = Bench(rig, browser)
            print_table(["Detections/s, flat out", *SET_UPS], throughput(bench, arguments.rounds, arguments.seconds))
            page = ["Page's heap, MB", "DOM nodes", "Renderer's RSS, MB"]
            header = ["Minute", "Stream", "Detections/s", *page, "Server's RSS, MB", "Server's share of a core"]
            print_table(header, bench.memory(arguments.minutes))
        finally:
            rig.close()


if __name__ == "__main__":
    main()
