"""Prometheus metrics: those of calls and refusals, and the app's own."""

import asyncio
import os
from types import SimpleNamespace
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.requests import Request
from starlette.responses import Response

from runa.core.context import Context
from runa.core.log import log
from runa.core.runtime import Runtime
from runa.mcp.workers import Busy, Workers

APP_SECONDS = 2
_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)
# An app's own codes could be made of anything, so they are all counted as "error".
_OUTCOMES = {"ok", "input_required", "invalid_arguments", "internal_error", "timeout", "busy", "cancelled"}


class Metrics:
    """One server's metrics, and the page that shows them."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._registry = registry = CollectorRegistry()
        self._calls = Counter("runa_calls", "Tool calls.", ["tool", "outcome"], registry=registry)
        self._seconds = Histogram(
            "runa_call_duration_seconds", "How long tool calls take.", ["tool"], registry=registry, buckets=_BUCKETS
        )
        self._in_flight = Gauge(
            "runa_calls_in_flight", "Tool calls that are running.", registry=registry, multiprocess_mode="livesum"
        )
        self._refusals = Counter("runa_refusals", "Requests that were refused.", ["reason"], registry=registry)
        self._workers = Workers(4)

    def started(self) -> None:
        self._in_flight.inc()

    def finished(self, name: str, outcome: str, seconds: float) -> None:
        self._in_flight.dec()
        self._calls.labels(name, outcome if outcome in _OUTCOMES else "error").inc()
        self._seconds.labels(name).observe(seconds)

    def refused(self, reason: str) -> None:
        self._refusals.labels(reason).inc()

    async def page(self, _: Request) -> Response:
        shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ  # Several workers then count in files, to be added up.
        collector: Any = MultiProcessCollector(None) if shared else self._registry  # type: ignore[no-untyped-call]
        text = generate_latest(collector)
        if self._runtime.app.metrics:
            try:
                text += await asyncio.wait_for(self._workers.run(self._app_metrics), APP_SECONDS)
            except (TimeoutError, Busy):
                log(f"The app's own metrics were left out: they took over {APP_SECONDS} seconds.", "warning")
            except Exception as error:
                self._runtime.report("The app's own metrics were left out", error)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def _app_metrics(self) -> bytes:
        function: Any = self._runtime.app.metrics
        collector: Any = SimpleNamespace(collect=lambda: self._runtime.inject(function, Context("http")))
        return generate_latest(collector)
