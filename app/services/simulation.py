"""A scenario as something to publish, or as a file."""

import hashlib
import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import structs

from ...broker.delivery.broadcast import Broadcast, DeliveryTerms, new_stream_id
from ...broker.events import Block
from ...broker.files.output import CSV, format_of
from ...broker.messages import encode, now
from ...simulator import Simulation, load_scenario
from ..console import Every, print_json
from .steering import ScenarioSteering

log = logging.getLogger(__name__)


def simulated(
    name: str,
    changes: Sequence[str],
    seed: int | None,
    detections: int | None,
    speed: float | None,
    terms: DeliveryTerms,
) -> Broadcast:
    simulation = Simulation(load_scenario(name, changes), seed, detections)
    origin = hashlib.sha256(encode(simulation.scenario)).hexdigest()
    # A longer or faster run has the same vessels.
    digest = hashlib.sha256(encode(structs.asdict(simulation.scenario) | {"duration": 0, "pace": 0})).hexdigest()
    speed = speed or simulation.scenario.pace
    return Broadcast(simulation.blocks, origin, speed, terms, ScenarioSteering(simulation), digest)


def write_simulation(broadcast: Broadcast, path: Path, force: bool, json: bool) -> None:
    """A recording's times are those at which the events would have been published; for max, real time."""
    from ...broker.files.frames import as_frames
    from ...broker.files.writing import write_events

    stream, start, progress = broadcast.terms.stream or new_stream_id(), now(), Every(2)
    speed = 1 if math.isinf(broadcast.speed) else broadcast.speed
    totals = {"detections": 0, "labels": 0}

    def stamped() -> Iterator[Block]:
        for block in broadcast.events():
            block.stream, block.time = stream, start + block.time / speed
            for _, _, body in block.notes:
                body.update(stream=stream, time=int(start + body.get("elapsed", 0) * 1000 / speed))
            totals["detections"] += block.detections
            totals["labels"] += len(block) - block.detections
            if progress():
                log.info("%s detections so far.", f"{totals['detections']:,}")
            yield block

    frames = as_frames(stamped())
    if format_of(path) == CSV:  # the same table at every run
        frames = (frame.with_columns(frame["stream", "time"].clear(len(frame))) for frame in frames)
    write_events(path, frames, force)
    if json:
        print_json({"stream": stream, **totals})
    log.info("Wrote %s detections and %s labels to %s.", f"{totals['detections']:,}", f"{totals['labels']:,}", path)
