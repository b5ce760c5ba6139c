"""A wheel and a git URL each install and run outside the checkout."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from rig import ROOT


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def repository():
    """The working tree's files, committed afresh."""
    for name in run("git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard").stdout.splitlines():
        if (ROOT / name).exists():
            Path("source", name).parent.mkdir(parents=True, exist_ok=True)
            Path("source", name).write_bytes((ROOT / name).read_bytes())
    git = [
        "git",
        "-C",
        "source",
        "-c",
        "user.name=tests",
        "-c",
        "user.email=tests@localhost",
        "-c",
        "commit.gpgsign=false",
    ]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *arguments)
    return Path("source").absolute()


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_it_installs_whole_and_compiles_once_without_writing_to_the_install(repository, way, monkeypatch):
    package = f"git+{repository.as_uri()}"
    if way == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", repository)
        (package,) = Path("dist").glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    run(sys.executable, "-m", "pip", "--python", "env", "install", "--no-deps", package)
    (site,) = Path("env").glob("lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    def files(root):
        folders = [root / name for name in ("app", "broker", "classifier", "simulator", "scenarios")]
        return {path.relative_to(root) for folder in folders for path in folder.rglob("*.*") if path.suffix != ".pyc"}

    Path("classifier.py").write_text("raise SystemExit('a user file shadowed the package')")
    monkeypatch.setenv("NUMBA_CACHE_DIR", os.fspath(Path("cache").absolute()))
    command = ["env/bin/keelwatch", "run", "--model", "majority", "--speed", "max", "--detections", 500, "--json"]
    first, second = run(*command, "--port", 0), run(*command, "--no-dashboard")
    assert json.loads(first.stdout)["verdicts"] == 500
    assert ("Compiling" in first.stderr, "Compiling" in second.stderr) == (True, False)
    assert files(site / "keelwatch") == files(repository)
    assert not (site / "keelwatch" / "tests").exists()
