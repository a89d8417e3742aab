"""An app's recurring work, for as long as a server runs."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from runa.core.context import Context, Surface
from runa.core.runtime import Runtime

_GRACE_SECONDS = 1


@contextmanager
def running(runtime: Runtime, surface: Surface) -> Iterator[None]:
    context, stop = Context(surface), threading.Event()
    threads = [
        threading.Thread(target=_repeat, args=(runtime, work, seconds, context, stop), daemon=True)
        for work, seconds in runtime.app.background.items()
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        context._cancel()
        stop.set()
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))


def _repeat(
    runtime: Runtime, work: Callable[..., Any], seconds: float, context: Context, stop: threading.Event
) -> None:
    last = None
    while not stop.is_set():
        try:
            runtime.inject(work, context)
            last = None
        except (Exception, SystemExit) as error:
            if repr(error) != last:  # One entry for an outage, not one for each try.
                runtime.report(f"Background work {work.__name__} failed", error)
            last = repr(error)
        stop.wait(seconds)
