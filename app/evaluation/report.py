"""One self-contained HTML page for an evaluation."""

from functools import partial
from html import escape
from typing import Any

from .charts import Charts, svg
from .tables import Table, class_table, describe_size, score_table
from .trial import Result, Trial

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Keelwatch: {title}</title>
<style>
  body {{ font: 15px/1.5 system-ui, sans-serif; color: #1c2733; background: white; max-width: 1080px;
         margin: 2rem auto; padding: 0 1rem; }}
  h1 {{ margin-bottom: 0; }}
  h2 {{ font-size: 1.1rem; margin: 2rem 0 0; }}
  p {{ color: #55626f; margin: .2rem 0 .8rem; }}
  svg {{ width: 100%; height: auto; }}
  table {{ border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }}
  th, td {{ text-align: right; padding: .3rem .6rem; border-bottom: 1px solid #e3e8ec; white-space: nowrap; }}
  th:first-child, td:first-child {{ text-align: left; }}
  .scroll {{ overflow-x: auto; }}
  .row th, .row td {{ padding: .2rem .3rem; font-size: .85rem; }}
  .row {{ display: grid; grid-template-columns: repeat(auto-fill, minmax(300px, 1fr)); gap: 0 2rem; }}
</style>
<h1>{title}</h1>
<p>{size}. Each verdict was given before its label was learned.</p>
{body}
</html>
"""


def report_page(trial: Trial, results: list[Result], summary: dict[str, Any]) -> str:
    parts = [
        _section("Scores", "Accuracy is by detection; the rest are by contact.", _table(score_table(summary["models"])))
    ]
    if len(results[0].traces[trial.models[0]].right):
        parts += _chart_sections(trial, results, summary)
    return _PAGE.format(title=escape(trial.name), size=describe_size(summary), body="\n".join(parts))


def _chart_sections(trial: Trial, results: list[Result], summary: dict[str, Any]) -> list[str]:
    charts, trace = Charts(results), results[0].traces[trial.models[0]]
    seed = " First seed." if len(results) > 1 else ""
    small = [
        _section("Calibration", "Honest probabilities lie on the diagonal." + seed, svg(charts.calibration, 4, 3.4))
    ]
    if len(trace.by_range()[0]) > 1:
        small.append(_section("Accuracy against range", "One detection alone." + seed, svg(charts.by_range, 4, 3.4)))
    if len(trace.by_looks()[0]) > 1:
        small.append(_section("Accuracy against looks", "Pooled over the pass." + seed, svg(charts.by_looks, 4, 3.4)))
    confusions = [
        _section(
            name,
            "Contacts, by label and verdict." + seed,
            svg(partial(charts.confusion, name), 4, 3.6) + _table(class_table(summary["models"][name])),
        )
        for name in trial.models
    ]
    curves = svg(charts.learning_curves, 11.5, 3.8)
    return [
        _section("Learning curves", f"Over the latest {charts.window:,} labelled contacts.", curves),
        *(f'<div class="row">{"".join(sections)}</div>' for sections in (small, confusions)),
    ]


def _section(heading: str, remark: str, content: str) -> str:
    return f"<section><h2>{escape(heading)}</h2><p>{escape(remark)}</p>{content}</section>"


def _table(table: Table) -> str:
    header, rows = table
    lines = [_cells("th", header), *(_cells("td", row) for row in rows)]
    return f'<div class="scroll"><table>{"".join(lines)}</table></div>'


def _cells(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
