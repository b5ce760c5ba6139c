"""The command line. Each command imports its work only when it runs, so that --help is quick."""

import logging
import math
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from ..errors import InputError, RunError
from . import options as o
from .tuning import run_steadily, start_quickly

app = Typer(
    rich_markup_mode=None,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
Scenario = Annotated[str, Argument(help="A bundled scenario's name, or a TOML file.")]


def main() -> None:
    start_quickly()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="keelwatch")
    except (InputError, RunError, OSError) as error:
        from .console import printable

        print(f"keelwatch: {printable(error)}", file=sys.stderr)
        bad_input = InputError | FileNotFoundError | IsADirectoryError | NotADirectoryError
        sys.exit(2 if isinstance(error, bad_input) else 1)


@app.callback()
def _common(
    quiet: Annotated[bool, Option("--quiet", help="Print no progress, only warnings.")] = False,
) -> None:
    """Simulate an underwater sensor array, stream it over MQTT, and classify it as it arrives.

    Start with `keelwatch run`.
    """
    log = logging.getLogger("keelwatch")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.WARNING if quiet else logging.INFO)


@app.command()
def run(
    scenario: Scenario = "harbour",
    model: o.Model = o.DEFAULT_MODEL,
    seed: o.Seed = None,
    detections: o.Detections = None,
    speed: o.Speed = None,
    record: Annotated[Path | None, Option(metavar="FILE", help="Record the stream too.")] = None,
    force: o.Force = False,
    state: Annotated[Path | None, Option(metavar="DIR", help="Keep the classifier's state here.")] = None,
    train: o.Train = None,
    dashboard: Annotated[bool, Option(help="Serve the live page.")] = True,
    port: Annotated[int | None, Option(min=0, max=65535, metavar="N", help="The dashboard's port.")] = None,
    broker: o.Broker = None,
    user: o.User = None,
    ca_file: o.CaFile = None,
    array: o.Array = "main",
    qos: o.Qos = 1,
    batch: o.Batch = False,
    name: o.Name = "classifier",
    json: o.Json = False,
) -> None:
    """Run a broker, simulator, classifier and dashboard together.

    \b
    keelwatch run
    keelwatch run storm --model forest --record storm.jsonl
    keelwatch run harbour --speed max --detections 100000 --no-dashboard --json
    """
    from .classifying import ClassifierSettings
    from .running import RunSettings, run_everything

    settings = RunSettings(scenario, seed, detections, speed, record, force, dashboard, port, bool(broker))
    classifier = ClassifierSettings(model, name, state, train)
    run_everything(settings, classifier, o.network(broker, user, ca_file, array, qos, batch), json)


@app.command()
def simulate(
    scenario: Scenario,
    seed: o.Seed = None,
    detections: o.Detections = None,
    speed: o.Speed = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write .jsonl or .csv (or .gz) instead.")] = None,
    force: o.Force = False,
    stream: o.Stream = None,
    wait_for: o.WaitFor = None,
    patience: o.Patience = 60,
    broker: o.Broker = None,
    user: o.User = None,
    ca_file: o.CaFile = None,
    array: o.Array = "main",
    qos: o.Qos = 1,
    batch: o.Batch = False,
    name: o.SourceName = None,
    json: o.Json = False,
) -> None:
    """Publish a scenario, or write it to a file.

    \b
    keelwatch simulate harbour --wait-for classifier
    keelwatch simulate storm --seed 7 --detections 20000 --out storm.csv
    """
    from .simulating import simulated, write_simulation

    broadcast = simulated(scenario, seed, detections, speed, stream, wait_for or (), patience)
    if out:
        write_simulation(broadcast, out, force, json)
    else:
        from .sourcing import publish

        publish(broadcast, o.network(broker, user, ca_file, array, qos, batch), name, "simulator", json)


@app.command()
def classify(
    model: o.Model = o.DEFAULT_MODEL,
    state: Annotated[Path | None, Option(metavar="DIR", help="Default: your data folder, per array and model.")] = None,
    no_state: Annotated[bool, Option("--no-state", help="Keep nothing on disk.")] = False,
    train: o.Train = None,
    label: o.Label = None,
    column: o.Column = None,
    ignore: o.Ignore = None,
    decimal: o.Decimal = None,
    detections: o.Detections = None,
    broker: o.Broker = None,
    user: o.User = None,
    ca_file: o.CaFile = None,
    array: o.Array = "main",
    qos: o.Qos = 1,
    batch: o.Batch = False,
    name: o.Name = "classifier",
    json: o.Json = False,
) -> None:
    """Give each detection a verdict, and learn from labels.

    \b
    keelwatch classify
    keelwatch classify --model naive-bayes --train training.csv --state ./state
    """
    from .classifying import ClassifierSettings, default_state, serve

    if state and no_state:
        raise BadParameter("give only one of --state and --no-state")
    state = None if no_state else state or default_state(array, model, name)
    settings = ClassifierSettings(model, name, state, train, o.table(label, column, ignore, decimal))
    serve(settings, o.network(broker, user, ca_file, array, qos, batch), detections, json)


@app.command()
def record(
    file: Annotated[Path, Argument(help="JSON Lines; packed if it ends in .gz.")],
    force: o.Force = False,
    append: Annotated[bool, Option("--append", help="Add to a finished recording.")] = False,
    detections: o.Detections = None,
    broker: o.Broker = None,
    user: o.User = None,
    ca_file: o.CaFile = None,
    array: o.Array = "main",
    qos: o.Qos = 1,
    batch: Annotated[bool, Option("--batch", help="Let a --batch source run further ahead.")] = False,
    name: o.Name = "recorder",
    json: o.Json = False,
) -> None:
    """Record an array's streams. After a crash, run it again to resume.

    \b
    keelwatch record tonight.jsonl.gz
    """
    from .recorder import record_streams

    record_streams(file, force, append, detections, o.network(broker, user, ca_file, array, qos, batch), name, json)


@app.command()
def replay(
    file: Annotated[Path, Argument(help="A recording, a mosquitto_sub capture or a table.")],
    speed: o.Speed = None,
    start: Annotated[float, Option("--from", min=0, metavar="SECONDS", help="Start this far in.")] = 0,
    stop: Annotated[float | None, Option("--to", min=0, metavar="SECONDS", help="Stop this far in.")] = None,
    loop: Annotated[bool, Option("--loop", help="Repeat until stopped, each time as a new stream.")] = False,
    node: Annotated[list[str] | None, Option(metavar="NAME", help="Only this node's detections.")] = None,
    kind: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only detection, label, layout, truth or verdict.")
    ] = None,
    keep_time: Annotated[bool, Option("--keep-time", help="Send the recorded timestamps.")] = False,
    detections: o.Detections = None,
    label: o.Label = None,
    column: o.Column = None,
    ignore: o.Ignore = None,
    decimal: o.Decimal = None,
    stream: o.Stream = None,
    wait_for: o.WaitFor = None,
    patience: o.Patience = 60,
    broker: o.Broker = None,
    user: o.User = None,
    ca_file: o.CaFile = None,
    array: o.Array = "main",
    qos: o.Qos = 1,
    batch: o.Batch = False,
    name: o.SourceName = None,
    json: o.Json = False,
) -> None:
    """Publish a file again, as a new stream.

    \b
    keelwatch replay tonight.jsonl.gz --speed 10 --from 60 --to 300 --loop
    keelwatch replay survey.csv --label type --column length=len_m --wait-for classifier
    """
    from ..broker.files.replay import Selection
    from .replaying import replayed
    from .sourcing import publish

    selection = Selection.checked(start, math.inf if stop is None else stop, node or (), kind or ())
    table = o.table(label, column, ignore, decimal)
    broadcast = replayed(file, table, selection, detections, speed, stream, wait_for or (), patience, keep_time)
    publish(broadcast, o.network(broker, user, ca_file, array, qos, batch), name, "replay", json, loop)


@app.command()
def evaluate(
    source: Annotated[str, Argument(help="A scenario, recording, capture or table.")],
    model: Annotated[
        list[str] | None, Option(metavar="NAME[:key=value,...]", help="A learner to score. Repeat for more.")
    ] = None,
    seed: o.Seed = None,
    seeds: Annotated[int, Option(min=1, max=10_000, metavar="N", help="Average over N seeds, in parallel.")] = 1,
    scheduler: Annotated[
        str | None,
        Option("--scheduler", "--dask", metavar="ADDRESS", help="Run the seeds on this Dask cluster."),
    ] = None,
    detections: o.Detections = None,
    train: o.Train = None,
    verdicts: Annotated[Path | None, Option(metavar="FILE", help="Write verdicts, as .jsonl or .csv.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a page of charts.")] = None,
    force: o.Force = False,
    label: Annotated[
        str | None,
        Option(metavar="HEADING[,...]", help="A table's label column, or several for multi-label."),
    ] = None,
    column: o.Column = None,
    ignore: o.Ignore = None,
    decimal: o.Decimal = None,
    json: o.Json = False,
) -> None:
    """Score learners offline, test-then-train, beside the baselines.

    \b
    keelwatch evaluate harbour --model conditional --model forest --report harbour.html
    keelwatch evaluate recalibration --seeds 20
    keelwatch evaluate survey.csv --model ensemble --label type
    """
    from .evaluation.command import Outputs, evaluate_models
    from .evaluation.trial import Trial

    table = o.table(label, column, ignore, decimal)
    trial = Trial.of(source, model or [o.DEFAULT_MODEL], seed, detections, train, table)
    evaluate_models(trial, seeds, scheduler, Outputs(verdicts, report, force, json))


@app.command()
def predict(
    query: Annotated[Path, Argument(help="The table, recording or capture to classify.")],
    train: Annotated[Path, Option(metavar="FILE", help="Labelled examples to learn from.")],
    model: o.Model = o.DEFAULT_MODEL,
    label: o.Label = None,
    column: o.Column = None,
    ignore: o.Ignore = None,
    decimal: o.Decimal = None,
    json: o.Json = False,
) -> None:
    """Classify a table's rows and show the working.

    \b
    keelwatch predict unknown.csv --train training.csv --model euclidean
    """
    from .predicting import predict_rows

    predict_rows(query, train, model, o.table(label, column, ignore, decimal), json)


@app.command()
def dashboard(
    port: Annotated[int | None, Option(min=0, max=65535, metavar="N", help="Default: 8750, or any free.")] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Anything but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None,
        Option(metavar="TEXT", envvar="KEELWATCH_TOKEN", help="The secret that browsers must give."),
    ] = None,
    broker: o.Broker = None,
    user: o.User = None,
    ca_file: o.CaFile = None,
    array: o.Array = "main",
    name: o.SourceName = None,
) -> None:
    """Serve a live page for an array.

    \b
    keelwatch dashboard --broker mqtt://localhost:1883 --array main
    """
    from .dashboard import serve_dashboard

    run_steadily()
    serve_dashboard(o.network(broker, user, ca_file, array, 0, False), host, port, token, name)


@app.command("broker")
def local_broker(
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 for any.")] = 1883,
) -> None:
    """Run a broker on loopback.

    \b
    keelwatch broker --port 1884
    """
    from .brokering import serve_broker

    serve_broker(port)


@app.command()
def scenarios(
    names: Annotated[list[str] | None, Argument(metavar="[list | show NAME | check FILE...]")] = None,
    json: o.Json = False,
) -> None:
    """List, show or check scenarios.

    \b
    keelwatch scenarios
    keelwatch scenarios show harbour > mine.toml
    keelwatch scenarios check mine.toml
    """
    from .catalogue import browse

    browse(names or [], json)
