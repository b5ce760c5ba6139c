"""The child processes of `run`. Each is the command that a user would type."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
from pathlib import Path

from ...broker.mqtt.member import Network
from ...broker.server.local import LocalBroker
from ...errors import RunError
from ...processes import child
from .broker import check_alive

log = logging.getLogger(__name__)
Process = subprocess.Popen[bytes]


class Children:
    def __init__(self, stack: contextlib.ExitStack, network: Network, broker: LocalBroker | None) -> None:
        self._stack, self._network, self._broker = stack, network, broker
        self._recorder: Process | None = None

    def start_dashboard(self, port: int | None) -> None:
        process = self.start("dashboard", *options(port=port))
        assert process.stdout is not None
        address = process.stdout.readline().decode().strip()
        if not address:
            raise RunError("the dashboard did not start; give another --port, or --no-dashboard")
        log.info("Dashboard: %s", address)

    def start_recorder(self, path: Path, force: bool, classifier: str) -> str:
        name = "recorder" if classifier == "classifier" else f"{classifier}-recorder"
        given = options(force=force, name=name, qos=self._network.qos, batch=self._network.batch)
        self._recorder = self.start("record", *given, "--", str(path))
        self._stack.callback(self._recorder.send_signal, signal.SIGINT)  # it will not be back, so it leaves no session
        return name

    def start(self, command: str, *arguments: str) -> Process:
        program = [sys.executable, "-P", "-m", "keelwatch", "--quiet", command, f"--array={self._network.array}"]
        environment = os.environ | self._network.address.environment()
        return self._stack.enter_context(child([*program, *arguments], env=environment, stdout=subprocess.PIPE))

    def check(self) -> None:
        if self._broker:
            check_alive(self._broker)
        if self._recorder and self._recorder.poll() is not None:
            raise RunError("the recorder has stopped")


def options(**values: object) -> list[str]:
    given = {
        name.replace("_", "-"): value for name, value in values.items() if value is not None and value is not False
    }
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in given.items()]
