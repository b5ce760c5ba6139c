"""Each of these starts a process with a cache of its own, and compiles the smallest kernel there is."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from rig import is_alive, until

PROGRAM = """
import logging, threading, numba
from keelwatch.classifier.engine.profiles import Profiles
logging.getLogger("keelwatch").addHandler(logging.StreamHandler()); logging.getLogger("keelwatch").setLevel("INFO")
usual, threads = numba.config.CACHE_DIR, [threading.Thread(target=Profiles) for _ in range(4)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
assert numba.config.CACHE_DIR == usual and Profiles()
"""


def start(cache, prefix=()):
    """How many times it compiled."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run(
        [*prefix, sys.executable, "-P", "-c", PROGRAM], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    return done.stderr.count("This happens once")


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    assert start(folder) == 1
    return folder


@pytest.fixture
def cache(warm):
    return Path(shutil.copytree(warm, "cache")).absolute()


@pytest.mark.parametrize(
    ("pattern", "harm"),
    [("*.nbi", lambda data: b""), ("*.nbc", lambda data: data[:2000] + bytes(4096) + data[6096:])],
    ids=["empty", "zeroed"],
)
def test_a_damaged_cache_is_compiled_again_and_old_ones_are_pruned(cache, pattern, harm):
    (file,) = cache.rglob(pattern)
    file.write_bytes(harm(file.read_bytes()))
    names = "gone.Kernel-0123456789abcdef", "other.Kernel-0123456789abcdef", "notes", "theirs.v1-0123456789abcdef"
    old, recent, *others = folders = [cache / "keelwatch" / name for name in names]
    for folder in folders:
        folder.mkdir()
        (folder / ("checksum" if folder in (old, recent) else "mine.txt")).touch()
    for folder in (old, *others):
        os.utime(folder, (time.time() - 40 * 86_400,) * 2)
    assert (start(cache), start(cache)) == (1, 0)
    assert [folder.exists() for folder in folders] == [False, True, True, True]


def test_a_warm_cache_may_be_read_only(cache):
    for path in (cache, *cache.rglob("*")):
        path.chmod(0o555)
    # Root may write anywhere, unless it gives that power up.
    powerless = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []
    assert subprocess.run([*powerless, "touch", cache / "x"], capture_output=True).returncode
    assert start(cache, powerless) == 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_the_page_comes_before_the_compile_and_a_signal_ends_both(rig, broker, ending):
    watcher = rig.watch(broker, "keelwatch/main/status/classifier")
    run = rig.start("run", "--port", 0, env=os.environ | {"NUMBA_CACHE_DIR": "cold"}).says("Compiling conditional")
    assert run.stderr.index("Dashboard: http") < run.stderr.index("Compiling")
    watcher.latest("status/classifier", lambda status: "routines done" in status.get("activity", ""))
    children = psutil.Process(run.popen.pid).children(recursive=True)
    assert any("_work" in " ".join(child.cmdline()) for child in children)
    run.popen.send_signal(ending)
    if ending != signal.SIGKILL:
        run.ends()
    until(lambda: not any(map(is_alive, children)))
    assert not list(Path("cold").rglob("*.nbc"))  # so nothing waited for the compile
