"""A broker, with the other commands as child processes around the classifiers."""

import contextlib
import logging
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ...broker.delivery.broadcast import DeliveryTerms, new_stream_id
from ...broker.files.output import JSON_LINES, format_of, refuse_as_output, refuse_to_overwrite
from ...broker.messages import parse
from ...broker.mqtt.handshake import broker_limits
from ...broker.mqtt.member import Network
from ...broker.server.local import claim_port, local_broker
from ...errors import RunError
from ..console import Stop, print_json, printable
from .broker import log_address
from .children import Children, options
from .classifier_settings import ClassifierSettings, claim_names

if TYPE_CHECKING:
    from .classifier import Classifier
    from .replay import Excerpt

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunSettings:
    record: Path | None
    force: bool
    dashboard: bool
    port: int | None
    allow_control: bool
    json: bool


class Started(NamedTuple):
    """All that a source finds running."""

    settings: RunSettings
    network: Network
    children: Children
    classifiers: Sequence["Classifier"]
    terms: DeliveryTerms
    stop: Stop


Source = Callable[[Started], dict[str, Any]]  # runs to its end, and gives its report


def run_everything(
    run: RunSettings, source: Source, classifying: Sequence[ClassifierSettings], network: Network
) -> None:
    if run.dashboard and run.port and not claim_port(run.port):
        raise RunError(f"port {run.port} is taken or not allowed; choose another with --port")
    if run.record:
        refuse_to_overwrite(run.record, run.force)
        refuse_as_output(run.record, classifying[0].train)
        format_of(run.record, [JSON_LINES])
    stop = Stop()
    with contextlib.ExitStack() as processes, contextlib.ExitStack() as stack:
        with stop.at_once():
            broker = None if network.broker_named else processes.enter_context(local_broker())
            if broker:
                network = replace(network, address=broker.address, broker_is_new=True)
                log_address(broker)
            broker_limits(network.address)  # so that a broker's refusal is said once, and not by each child
            children = Children(processes, network, broker)
            if run.dashboard:
                children.start_dashboard(run.port)
            claims = claim_names(classifying, network, stack)
            from .classifier import start_classifiers, step_all  # only now, because numba takes a while to load

        classifiers = stack.enter_context(
            start_classifiers(classifying, claims, network, stop, show_verdicts=not run.json)
        )
        consumers = [settings.name for settings in classifying]
        if run.record:
            consumers.append(children.start_recorder(run.record, run.force, consumers[0]))
        terms = DeliveryTerms(new_stream_id(), consumers, allow_control=run.allow_control)
        sent = source(Started(run, network, children, classifiers, terms, stop))
        for classifier in classifiers:
            classifier.take_the_rest()
        _print_results(sent | {"stream": terms.stream}, classifiers, broker.kind if broker else "external", run.json)
        if sent.get("problems"):
            raise RunError(f"the source did not deliver its whole stream: {'; '.join(sent['problems'])}")
        if run.dashboard and sys.stdout.isatty() and not (run.json or stop.is_set()):
            log.info("The scenario has ended. The dashboard stays up until Ctrl-C.")
            while not stop.is_set():
                step_all(classifiers, 0.1)


def simulation(scenario: str, arguments: Sequence[str]) -> Source:
    def run(started: Started) -> dict[str, Any]:
        from .classifier import step_all

        network, terms = started.network, started.terms
        given = options(stream=terms.stream, allow_control=terms.allow_control, qos=network.qos, batch=network.batch)
        waits = (f"--wait-for={name}" for name in terms.wait_for)
        process = started.children.start("simulate", *arguments, *given, *waits, "--json", "--", scenario)
        while process.poll() is None:  # it ends only once all that it sent is confirmed
            step_all(started.classifiers, 0.05)
            started.children.check()
            if started.stop.is_set():
                process.terminate()
        assert process.stdout is not None
        report = parse(process.stdout.read(), dict[str, Any]) or {}
        failed = process.returncode > 0 or (process.returncode and not started.stop.is_set())
        return report | {"problems": report.get("problems") or ["the simulator has failed"] * bool(failed)}

    return run


def playback(excerpt: "Excerpt", speed: float | None) -> Source:
    excerpt.first_time()

    def run(started: Started) -> dict[str, Any]:
        from ..playback import play

        terms = replace(started.terms, stays=started.settings.dashboard and not started.settings.json)
        report = play(excerpt, speed or 1, terms, started.classifiers, started.network, started.stop)
        return asdict(report) | {"detections": started.classifiers[0].state.engine.detections}

    return run


def named_apart(first: ClassifierSettings, models: Sequence[str]) -> list[ClassifierSettings]:
    """A classifier for each model. The others are named for theirs, and keep their state inside the first's."""
    settings = [replace(first, model=models[0])]
    for model in list(dict.fromkeys(models))[1:]:
        stem = Path(model.partition(":")[0]).name.removesuffix(".npz").removesuffix(".py").rpartition(".")[2][:100]
        names = chain([stem or "model"], (f"{stem}-{number}" for number in count(2)))
        name = next(name for name in names if name not in {one.name for one in settings})
        settings.append(replace(first, model=model, name=name, state=first.state and first.state / name))
    return settings


def _print_results(sent: dict[str, Any], classifiers: Sequence["Classifier"], broker: str, json: bool) -> None:
    from .ticker import describe_result

    stream, first = sent["stream"], classifiers[0]
    results = {one.name: {"model": one.state.model.spec, **one.telemetry.this_run(stream)} for one in classifiers}
    if json:
        overall = {"detections": sent.get("detections", 0), "broker": broker, "seconds": first.last_at - first.first_at}
        print_json({**overall, **results[first.name], "stream": stream, "classifiers": results})
        return
    for result in results.values():
        print(f"{printable(result['model'])}: " * (len(results) > 1) + describe_result(result), flush=True)
