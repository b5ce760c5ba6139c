"""The report's charts, as SVG."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from ...broker.events import UNKNOWN, Floats
from ..console import printable
from .trace import Trace
from .trial import BASELINES, ORACLE, Result

# Okabe and Ito's palette, which stays distinct under colour blindness.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#8C6D31")
_REFERENCES = {ORACLE: ("#222222", "--"), BASELINES[0]: ("#999999", "-"), BASELINES[1]: ("#999999", ":")}
_POINTS = 400
_MOST_ALARMS = 25
_MOST_CLASSES = 20
_STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # so that a class with a $ in its name stays text
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
}


def svg(draw: Callable[[Axes], None], width: float, height: float) -> str:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        figure, text = Figure((width, height), layout="constrained"), io.StringIO()
        draw(figure.subplots())
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]


class Charts:
    """Learning curves are means over the seeds. The other charts show the first seed."""

    def __init__(self, results: list[Result]) -> None:
        self._results, self._first = results, results[0]
        learners = [name for name in self._first.scores if name not in _REFERENCES]
        self._styles = {name: (_COLOURS[n % len(_COLOURS)], "-") for n, name in enumerate(learners)} | _REFERENCES
        self._contacts = min(len(trace.right) for result in results for trace in result.traces.values())
        self.window = max(10, min(self._contacts // 5, max(self._contacts // (20 * len(results)), 30)))

    def learning_curves(self, axes: Axes) -> None:
        ends = np.unique(np.linspace(1, self._contacts, _POINTS).astype(int))
        starts = np.maximum(ends - self.window, 0)
        for name, trace in self._first.traces.items():
            right = np.mean([result.traces[name].right[: self._contacts] for result in self._results], axis=0)
            running = np.concatenate([[0], right.cumsum()])
            self._line(axes, name, ends, (running[ends] - running[starts]) / (ends - starts))
            if alarms := trace.alarms[-_MOST_ALARMS:]:
                label, colour = f"{name} announces drift", self._styles[name][0]
                axes.plot(alarms, [1.03] * len(alarms), "v", color=colour, label=label, clip_on=False)
        for n, change in enumerate(self._first.changes):
            axes.axvline(change, color="#D55E00", linestyle="-.", linewidth=1, label=None if n else "scenario changes")
        self._finish(axes, "labelled contacts", "contact accuracy")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))

    def calibration(self, axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], color="#cccccc", linewidth=1)
        for name, scores in self._first.scores.items():
            bins = [entry for entry in scores["by_contact"]["calibration"] if entry["verdicts"] >= 10]
            if name not in BASELINES:
                self._line(
                    axes, name, *np.array([[b["confidence"], b["accuracy"]] for b in bins]).reshape(-1, 2).T, "o"
                )
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        self._finish(axes, "stated probability", "share that was right")
        axes.legend()

    def by_range(self, axes: Axes) -> None:
        self._each(axes, Trace.by_range)
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
        self._finish(axes, "range", "accuracy of one look")

    def by_looks(self, axes: Axes) -> None:
        self._each(axes, Trace.by_looks)
        self._finish(axes, "looks so far", "accuracy of the pass so far")

    def confusion(self, name: str, axes: Axes) -> None:
        summary = self._first.scores[name]["by_contact"]
        labels = sorted(sorted(summary["classes"], key=lambda c: -summary["classes"][c]["support"])[:_MOST_CLASSES])
        verdicts = [*labels, UNKNOWN]
        counts = np.array([[summary["confusion"][truth].get(verdict, 0) for verdict in verdicts] for truth in labels])
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
        for row, column in np.argwhere(counts):
            colour, size = "white" if shares[row, column] > 0.55 else "#222222", min(10, 70 / len(verdicts))
            axes.text(column + 0.5, row + 0.5, counts[row, column], ha="center", va="center", color=colour, size=size)
        axes.set_xticks(np.arange(len(verdicts)) + 0.5, map(_short, verdicts), rotation=35, ha="right")
        axes.set_yticks(np.arange(len(labels)) + 0.5, map(_short, labels))
        axes.set(xlabel="verdict", ylabel="label", ylim=(len(labels), 0), frame_on=False)
        axes.tick_params(length=0)

    def _each(self, axes: Axes, curve: Callable[[Trace], tuple[Floats, Floats]]) -> None:
        for name, trace in self._first.traces.items():
            self._line(axes, name, *curve(trace))

    def _line(self, axes: Axes, name: str, x: Any, y: Any, marker: str = "") -> None:
        colour, style = self._styles[name]
        width = 1.1 if name in _REFERENCES else 1.8
        axes.plot(x, y, color=colour, linestyle=style, linewidth=width, marker=marker, markersize=4, label=name)

    def _finish(self, axes: Axes, across: str, up: str) -> None:
        axes.set(xlabel=across, ylabel=up, ylim=(0, 1.03))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="y")


def _short(name: str) -> str:
    name = printable(name)
    return name if len(name) <= 16 else name[:15] + "…"
