"""The one event loop of an app's async commands, factories and middleware, and how sync code waits for them."""

import asyncio
import contextvars
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractAsyncContextManager, AsyncExitStack, ExitStack, contextmanager, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any

from runa.core.context import Context

CLOSE_SECONDS = 10


class CommandLoop:
    """An event loop that is either a host's, or runs on a thread of its own from its first use.

    With its own thread, an async command that blocks or exits does not take a server's loop with it.
    """

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    def borrow(self, loop: asyncio.AbstractEventLoop) -> None:
        """Use a host's loop until `close`, unless something already runs on another."""
        self._loop = self._loop or loop

    def close(self) -> None:
        with self._lock:
            loop = self._loop
            thread = self._thread
            self._loop = None
            self._thread = None
        if loop and thread:
            loop.call_soon_threadsafe(loop.stop)
            thread.join(0.25)

    def wait(self, awaitable: Awaitable[Any], context: Context) -> Any:
        """The awaitable's result. Cancelling the call cancels it."""
        if self._loop is None and context.surface == "cli":  # As in any script, it may need the main thread.
            return self.wait_here(awaitable, context)
        outcome = self._submit(_cancellable(awaitable, context))
        with _cancelled_by_interrupt(context, outcome):
            return outcome.result()

    def wait_here(self, awaitable: Awaitable[Any], context: Context) -> Any:
        """As `wait`, but on this thread, with a loop of its own."""
        return asyncio.run(_cancellable(awaitable, context))

    def open(self, awaitable: Awaitable[Any], context: Context) -> Any:
        """As `wait`, for a value that later code will use on the same loop."""
        self._running()
        return self.wait(awaitable, context)

    def around(self, middleware: Callable[[Any], Awaitable[Any]], proceed: Callable[[], Any], context: Context) -> Any:
        """Run async middleware on the loop. When it awaits `proceed()`, the rest of the call runs on this thread."""
        jobs: SimpleQueue[tuple[contextvars.Context, Future[Any]] | None] = SimpleQueue()

        async def resume() -> Any:
            job: Future[Any] = Future()
            jobs.put((contextvars.copy_context(), job))
            return await asyncio.wrap_future(job)

        outcome = self._submit(_cancellable(middleware(resume), context))
        outcome.add_done_callback(lambda _: jobs.put(None))
        with _cancelled_by_interrupt(context, outcome):
            for variables, job in iter(jobs.get, None):
                if job.set_running_or_notify_cancel():
                    try:
                        job.set_result(variables.run(proceed))
                    except BaseException as error:
                        job.set_exception(for_future(error))
            return outcome.result()

    @contextmanager
    def entered(self, manager: AbstractAsyncContextManager[Any], context: Context | None) -> Iterator[Any]:
        """An async context manager as a sync one. One task both enters and leaves it, as task groups demand.

        With a call's `context`, cancelling the call cancels the opening, and the call sees the context variables that
        the opening sets. Without one, the closing has a time limit.
        """
        opened: Future[Any] = Future()
        leave: Future[BaseException | None] = Future()
        leave.set_running_or_notify_cancel()

        async def hold() -> None:
            async with AsyncExitStack() as stack:
                value = await _cancellable(stack.enter_async_context(manager), context or Context())
                opened.set_result((value, contextvars.copy_context()))
                if error := await asyncio.wrap_future(leave):
                    raise error

        closed = self._submit(hold())
        failure = None
        wait([opened, closed], return_when=FIRST_COMPLETED)
        try:
            value, variables = opened.result() if opened.done() else closed.result()
            if not context:
                variables = contextvars.Context()
            with _applied(variables):
                yield value
        except BaseException as error:
            failure = error
            raise
        finally:
            leave.set_result(failure)
            timeout = None if context else CLOSE_SECONDS
            closed.result(timeout)

    def _submit(self, awaitable: Awaitable[Any]) -> Future[Any]:
        outcome: Future[Any] = Future()

        async def run() -> None:
            try:
                outcome.set_result(await awaitable)
            except BaseException as error:  # Even SystemExit, which would stop the loop.
                outcome.set_exception(_unwrapped(error))

        def start() -> None:
            task = asyncio.create_task(run())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

        self._running().call_soon_threadsafe(start)
        return outcome

    def _running(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._loop is None:
                loop = asyncio.new_event_loop()
                thread = threading.Thread(target=_run, args=(loop,), name="runa commands", daemon=True)
                thread.start()
                self._loop = loop
                self._thread = thread
            return self._loop


def for_future(error: BaseException) -> BaseException:
    """An asyncio future refuses `StopIteration`, and whoever awaits it would wait for good."""
    if not isinstance(error, StopIteration):
        return error
    wrapper = RuntimeError("the function raised StopIteration")
    wrapper.__cause__ = error
    return wrapper


def _run(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # The task that raised it still hands it to its caller.
            loop.run_forever()
            return loop.close()


async def _cancellable(awaitable: Awaitable[Any], context: Context) -> Any:
    task: Any = asyncio.current_task()
    interrupt = partial(task.get_loop().call_soon_threadsafe, task.cancel)
    context._on_cancel.append(interrupt)
    if context.cancelled:
        task.cancel()
    try:
        return await awaitable
    except BaseExceptionGroup as group:
        raise _unwrapped(group) from None
    finally:
        context._on_cancel.remove(interrupt)


def _unwrapped(error: BaseException) -> BaseException:
    """A task group wraps even a single failure."""
    if isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        return error.exceptions[0]
    return error


@contextmanager
def _cancelled_by_interrupt(context: Context, outcome: Future[Any]) -> Iterator[None]:
    """Ctrl-C reaches the waiting thread. Pass it on, and give the task a moment to tidy up."""
    try:
        yield
    except KeyboardInterrupt:
        context._cancel()
        wait([outcome], timeout=1)
        raise


@contextmanager
def _applied(variables: contextvars.Context) -> Iterator[None]:
    with ExitStack() as stack:
        for variable, value in variables.items():
            stack.callback(variable.reset, variable.set(value))
        yield
