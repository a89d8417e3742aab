"""Waiting for the forge for a limited time, so that a silent one cannot hold a person's command."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

SIGN_SECONDS = 1.5  # after which the person is told what is being waited for
Result = TypeVar("Result")


def start(work: Callable[[], Result]) -> Future[Result]:
    """Run it on a thread that does not keep the process alive."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="jkz forge", daemon=True).start()
    return future


def ends_within(seconds: float, forge_name: str, *futures: Future[Result]) -> bool:
    if not wait(futures, min(seconds, SIGN_SECONDS)).not_done:
        return True
    logging.getLogger("jkz").warning("Waiting for %s, for up to %g seconds.", forge_name, seconds)
    return not wait(futures, max(0, seconds - SIGN_SECONDS)).not_done
