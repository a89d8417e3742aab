"""What a running command knows of its call, and can ask of its caller."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, TypeVar, get_args

from runa.core.errors import CommandError
from runa.core.scopes import Caller, Scope

if TYPE_CHECKING:
    from runa.core.forms import Form
    from runa.core.roots import Roots
    from runa.core.routes import Route

T = TypeVar("T")
Surface = Literal["cli", "stdio", "http"]
LogLevel = Literal["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]
LOG_LEVELS: tuple[LogLevel, ...] = get_args(LogLevel)
_IN_PLACE_OF = {"report_progress": "progress(done, total)", "elicit": "ask(Model, text)"}
_IN_PLACE_OF |= {level: f"log(text, level={level!r})" for level in ("debug", "info", "warning", "error")}
"""For code that was ported from FastMCP."""


class Question(BaseException):
    """Stops a call so that the person can be asked. A command's `except Exception` does not catch it."""

    def __init__(self, text: str, *, person: bool, form: "Form | None" = None) -> None:
        self.text = text
        self.person = person
        self.form = form


class Context:
    """One call, as its command sees it. A bare `Context()` serves to call a function directly in a test.

    Attributes:
        surface: Where the call came from.
        caller: Over HTTP, a stored token's name, or the subject of someone who has signed in.
        scope: Over HTTP, the token's scope. Other callers are trusted, and have "admin".
        claims: The claims of someone who has signed in. Empty for every other caller.
        cancelled: True once the call has timed out or the caller has left. Long sync work should look at it.
        confirmed: True when an MCP call runs again from the top, with the person's answer.
        assume_yes: True under `--yes`, when `confirm` goes on without asking.
        origins: Where each setting came from: "flag", "variable", a source's label or "default".
    """

    def __init__(self, surface: Surface = "cli", *, caller: str | None = None, scope: Scope = "admin") -> None:
        self.surface = surface
        self.cancelled = False
        self.confirmed = False
        self.assume_yes = False
        self.origins: Mapping[str, str] = {}
        self._on_cancel: list[Callable[[], object]] = []
        self._take_item: Callable[[object, int], bool] | None = None
        """Gets each item of a generator with its index, and says whether the result can do without it."""
        self._from_command_line = surface == "cli"
        """Whether the arguments were typed, here or with `--remote`."""
        self._roots: Roots | None = None
        """Where its paths must lie, if the caller is not trusted."""
        self._redact: Callable[[str], str] = str
        self._identify(Caller(caller, scope))

    def _identify(self, caller: Caller) -> None:
        self._identity = caller
        self.caller = caller.name
        self.scope: Scope = caller.scope or "read"
        self.claims: Mapping[str, Any] = caller.claims

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Say how far the work is: a bar on a terminal, a notification over MCP."""

    def log(self, text: str, level: LogLevel = "info") -> None:
        """Tell the caller something: on stderr, or as a log message to an MCP client that asked for them."""
        if level not in LOG_LEVELS:
            raise ValueError(f"ctx.log: the level must be one of {', '.join(LOG_LEVELS)}.")
        self._log(str(text), level)

    def confirm(self, text: str, *, person: bool = False) -> Literal[True]:
        """Go on only if the person agrees. Call it before any side effect: over MCP, the function then starts again.

        It raises `CommandError` on a no, and where nobody can be asked. With `person`, `--yes` does not count.
        """
        if person or not self.assume_yes:
            self._ask(Question(text, person=person))
        return True

    def ask(self, model: type[T], text: str) -> T:
        """Have the person fill in a model's flat fields. The rules of `confirm` apply, and `--yes` is no answer."""
        from runa.core.forms import form_of

        answer: T = self._ask(Question(text, person=True, form=form_of(model, self._roots)))
        return answer

    def serve(
        self,
        *,
        host: str = "127.0.0.1",
        port: int = 8000,
        allow_hosts: Iterable[str] = (),
        routes: "Iterable[Route]" = (),
        ready: Callable[[str], object] | None = None,
    ) -> None:
        """Run the app's HTTP server with more routes, until it is stopped. `ready` gets its address."""
        self._serve(host=host, port=port, allow_hosts=allow_hosts, routes=routes, ready=ready)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in _IN_PLACE_OF:
                advice = f" Use ctx.{_IN_PLACE_OF[name]}, with no await."
            else:
                advice = ""
            raise AttributeError(f"runa's Context has no attribute {name!r}.{advice}", name=name, obj=self)

    def _serve(self, **options: Any) -> None:
        raise CommandError("A server can be started only from the command line.")

    def _log(self, text: str, level: LogLevel) -> None:
        """Each surface sends the message in its own way."""

    def _ask(self, question: Question) -> Any:
        """Return on a yes, or with the filled-in form."""
        raise confirmation_required(question, "Nobody can be asked here.")

    def _cancel(self) -> None:
        self.cancelled = True
        for interrupt in list(self._on_cancel):
            with suppress(RuntimeError):  # An async command's loop has closed if the command has just ended.
                interrupt()


def confirmation_required(question: Question, hint: str) -> CommandError:
    needed = "answer" if question.form else "confirmation"
    message = f"This needs a person's {needed}: {question.text}"
    return CommandError(message, code="confirmation_required", hint=hint)


def declined() -> CommandError:
    return CommandError("The person did not agree, so it was not done.", code="declined")
