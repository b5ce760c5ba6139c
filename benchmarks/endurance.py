"""Time and memory over ten million detections, and 100,000 detections through twelve SIGKILLs.

Usage: python benchmarks/endurance.py
"""

import contextlib
import os
import re
import sys
import tempfile
import time
from pathlib import Path

from table import print_table

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from crashes import assert_same, run_pipeline
from rig import Mosquitto, Rig

MILLIONS = (1, 2, 4, 6, 8, 10)


def peak_megabytes(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.popen.pid}/status").read_text())[1]) / 1024


def long_run(rig):
    """The classifier starts with nothing compiled, as on a first run."""
    broker, state = Mosquitto(rig, "allow_anonymous true\nset_tcp_nodelay true"), rig.folder / "state"
    watcher, shared = rig.watch(broker, "keelwatch/main/metrics"), ["--broker", broker.url, "--batch"]
    cold = os.environ | {"NUMBA_CACHE_DIR": str(rig.folder / "cache")}
    classifier = rig.start("classify", "--state", state, "--json", *shared, env=cold).says("Classifying")
    source = rig.start(
        "simulate", "harbour", "--speed", "max", "--detections", 10**9, "--wait-for", "classifier", *shared
    )
    last = watcher.latest("metrics", lambda metrics: metrics["detections"])
    for millions in MILLIONS:
        now = watcher.latest("metrics", lambda metrics, millions=millions: metrics["detections"] >= millions * 10**6)
        each = 1000 * (now["time"] - last["time"]) / (now["detections"] - last["detections"])
        disk, last = sum(path.stat().st_size for path in state.iterdir() if path.suffix != ".new") / 2**20, now
        yield [
            f"{millions}",
            f"{each:.2f}",
            *(f"{mb:.0f}" for mb in (*map(peak_megabytes, (classifier, source)), disk)),
        ]
    source.interrupt()


def kills(rig):
    began, fault_free = time.perf_counter(), run_pipeline(rig, 100_000, 0, seed=7)
    assert_same(run_pipeline(rig, 100_000, 12, seed=7), fault_free)
    print(
        "100,000 detections with 12 SIGKILLs, three each for classifier, broker, source and recorder, ended with the "
        f"verdicts, model and recorded events of a fault-free run ({time.perf_counter() - began:.0f} s for both).\n"
    )


if __name__ == "__main__":
    header = ["Million detections", "µs each", "`classify` peak, MB", "`simulate` peak, MB", "State on disk, MB"]
    for measure in (lambda rig: print_table(header, long_run(rig)), kills):
        with tempfile.TemporaryDirectory() as folder, contextlib.closing(Rig(Path(folder))) as rig:
            measure(rig)
