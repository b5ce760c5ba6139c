"""What a browser can ask for. It asks when it is ready, so nothing ever queues up for one that has stalled."""

import math
import mimetypes
import time
from pathlib import Path
from queue import SimpleQueue

import msgspec
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ... import limits
from ...broker.events import UNKNOWN
from ...broker.messages import Label, now, parse
from .picture import Picture

_WATCHED_SECONDS = 3.0


class Site:
    def __init__(self, picture: Picture) -> None:
        self.labels: SimpleQueue[Label] = SimpleQueue()  # for the broker's thread to publish
        self._picture, self._asked_at = picture, -math.inf
        mimetypes.add_type("text/javascript", ".js")  # Windows may say otherwise, and modules then do not load
        self.app = Starlette(
            routes=[
                Route("/api/picture", self._show),
                Route("/api/label", self._label, methods=["POST"]),
                Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
            ]
        )

    @property
    def watched(self) -> bool:
        return time.monotonic() - self._asked_at < _WATCHED_SECONDS

    async def _show(self, request: Request) -> Response:
        self._asked_at = time.monotonic()
        return Response(self._picture.as_json(request.query_params.get("contact")), media_type="application/json")

    async def _label(self, request: Request) -> Response:
        # No form on another site can send this type.
        if request.headers.get("content-type", "").partition(";")[0] != "application/json":
            return PlainTextResponse("A label must be sent as application/json.", 415)
        label = parse(await _short_body(request), Label)
        if label is None:
            return PlainTextResponse(f"A label needs a contact and a class of 1 to {limits.NAME_LENGTH} letters.", 400)
        if str(label.label).lower() == UNKNOWN:
            return PlainTextResponse(f"“{UNKNOWN}” is a verdict, and cannot be a label.", 400)
        if not self._picture.connected:
            return PlainTextResponse("The broker is not connected, so the label was not sent.", 503)
        self.labels.put(msgspec.structs.replace(label, seq=None, time=now()))
        return PlainTextResponse("Sent.", 202)


async def _short_body(request: Request) -> bytes:
    """Empty if it is too long or is cut off."""
    body = b""
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limits.MESSAGE_BYTES:
                return b""
    except ClientDisconnect:
        return b""
    return body
