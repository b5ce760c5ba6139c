"""Publishing for `simulate` and `replay`, and saying how it went."""

import logging
from dataclasses import asdict, replace

from ..broker.broadcast import Broadcast, Receipt
from ..broker.member import Network
from ..broker.publisher import Publisher, join_as_source
from ..errors import RunError
from .console import Every, Stop, print_json
from .tuning import run_steadily

log = logging.getLogger(__name__)


def publish(
    broadcast: Broadcast,
    network: Network,
    name: str | None,
    default_name: str,
    json: bool,
    loop: bool = False,
) -> None:
    stop, progress = Stop(), Every(5)

    def on_tick(receipt: Receipt) -> None:
        if progress():
            log.info("%s detections so far.", f"{receipt.detections:,}")

    with join_as_source(network, name or default_name, numbered=name is None) as link:
        run_steadily()
        while True:
            publisher = Publisher(link, network, broadcast, stop)
            log.info("Publishing stream %s to %s.", publisher.receipt.stream, network.address)
            receipt = publisher.run(on_tick)
            _report(receipt, json)
            if stop.is_set() or not loop:
                return
            broadcast = replace(broadcast, stream=None, wait_for=())


def _report(receipt: Receipt, json: bool) -> None:
    if json:
        print_json({**asdict(receipt), "labels": receipt.events - receipt.detections})
    if receipt.problems:
        raise RunError(f"stream {receipt.stream}: {'; '.join(receipt.problems)}")
    outcome = f"confirmed by {' and '.join(receipt.confirmed_by)}" if receipt.confirmed_by else "nobody confirmed them"
    log.info(
        "Sent %s detections and %s labels; %s.",
        f"{receipt.detections:,}",
        f"{receipt.events - receipt.detections:,}",
        outcome,
    )
