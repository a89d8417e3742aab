"""What the operator sees: Prometheus metrics, and a log line for each call."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from starlette.responses import Response

from runa.core.command import Command
from runa.core.context import Context
from runa.core.output import log
from runa.core.runtime import Runtime
from runa.core.tokens import Token
from runa.mcp.workers import Busy, Workers

APP_SECONDS = 2
_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)
# An app's own codes could be made of anything, so they are all counted as "error".
_OUTCOMES = {"ok", "input_required", "invalid_arguments", "internal_error", "timeout", "busy", "cancelled"}


class Metrics:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._registry = registry = CollectorRegistry()
        self._calls = Counter("runa_calls", "Tool calls.", ["tool", "outcome"], registry=registry)
        self._seconds = Histogram(
            "runa_call_duration_seconds", "How long tool calls take.", ["tool"], registry=registry, buckets=_BUCKETS
        )
        self._in_flight = Gauge("runa_calls_in_flight", "Tool calls that are running.", registry=registry)
        self._refusals = Counter("runa_refusals", "Requests that were refused.", ["reason"], registry=registry)
        self._workers = Workers(4)

    @contextmanager
    def observe(self, command: Command, token: Token) -> Iterator[list[str]]:
        """Measure a call, which adds its outcome to the list unless it is cancelled."""
        noted, started = ["cancelled"], time.perf_counter()
        self._in_flight.inc()
        try:
            yield noted
        finally:
            seconds, outcome = time.perf_counter() - started, noted[-1]
            self._in_flight.dec()
            self._calls.labels(command.tool, outcome if outcome in _OUTCOMES else "error").inc()
            self._seconds.labels(command.tool).observe(seconds)
            log_call(token, command.tool, outcome, seconds)

    def refused(self, reason: str) -> None:
        self._refusals.labels(reason).inc()

    async def page(self) -> Response:
        text = generate_latest(self._registry)
        if self._runtime.app.metrics:
            try:
                text += await asyncio.wait_for(self._workers.run(self._of_the_app), APP_SECONDS)
            except (TimeoutError, Busy):
                log(f"The app's own metrics were left out: they took over {APP_SECONDS} seconds.")
            except Exception as error:
                self._runtime.report("The app's own metrics were left out", error)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def _of_the_app(self) -> bytes:
        function: Any = self._runtime.app.metrics
        collector: Any = SimpleNamespace(collect=lambda: self._runtime.inject(function, Context("http")))
        return generate_latest(collector)


def log_call(token: Token, tool: str, outcome: str, seconds: float) -> None:
    moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    log(f"{moment} caller={token.name} tool={tool} outcome={outcome} duration={seconds * 1000:.1f}ms")
