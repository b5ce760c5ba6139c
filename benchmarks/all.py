"""Runs the named benchmarks, or all but the slow ones.

Usage: make bench, make bench ARGS="scenarios endurance", or make bench ARGS=all
"""

import subprocess
import sys
from pathlib import Path

USUAL = ["simulator", "learners", "commands", "files", "pipeline", "live"]
SLOW = ["endurance", "scenarios", "conditional", "few_labels", "datasets", "tracker", "private_parts", "dashboard"]

if __name__ == "__main__":
    names = USUAL + SLOW if sys.argv[1:] == ["all"] else sys.argv[1:] or USUAL
    if unknown := set(names) - {*USUAL, *SLOW}:
        sys.exit(f"No benchmark is named {unknown.pop()}. They are: {', '.join(USUAL + SLOW)}.")
    for name in names:
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
