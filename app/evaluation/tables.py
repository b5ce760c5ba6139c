"""The tables of scores, as headings and rows, for the terminal and the report alike."""

from typing import Any

from ..console import percent

Table = tuple[list[str], list[list[str]]]


def describe_size(summary: dict[str, Any]) -> str:
    contacts = next(iter(summary["models"].values()))["by_contact"]["scored"]
    seeds = f", the mean of {summary['seeds']} seeds with 95% intervals" if "seeds" in summary else ""
    return f"{summary['detections']:,} detections and {contacts:,.0f} labelled contacts{seeds}"


def score_table(models: dict[str, dict[str, Any]]) -> Table:
    """All but the first figure are by contact."""
    header = [
        "model",
        "accuracy",
        "contact accuracy",
        "F1",
        "kappa",
        "log loss",
        "calibration",
        "unknown",
        "seconds",
    ]
    rows = []
    for name, scores in models.items():
        contacts = scores["by_contact"]
        accuracies = [_with_interval(scores, key) for key in ("accuracy", "contact_accuracy")]
        figures = [_figure(contacts[key]) for key in ("f1", "kappa", "log_loss", "calibration_error")]
        rows.append([name, *accuracies, *figures, percent(contacts["unknown"]), _figure(scores["seconds"])])
    return header, rows


def class_table(scores: dict[str, Any]) -> Table:
    rows = [
        [
            label,
            f"{figures['support']:,.0f}",
            *(_figure(figures[key]) for key in ("precision", "recall", "f1")),
        ]
        for label, figures in sorted(scores["by_contact"]["classes"].items())
    ]
    return ["class", "contacts", "precision", "recall", "F1"], rows


def _with_interval(scores: dict[str, Any], key: str) -> str:
    bounds = scores.get("intervals", {}).get(key)
    return percent(scores[key]) + (f" ± {50 * (bounds[1] - bounds[0]):.1f}" if bounds else "")


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
