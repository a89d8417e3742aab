"""One request, and the page that says why it was refused."""

from contextlib import suppress
from urllib.parse import parse_qsl, quote

from starlette.requests import Request
from starlette.responses import Response

from jkz.config import events
from jkz.config.events import Logged
from jkz.config.workspace import Workspace
from jkz.dashboard import forms
from jkz.dashboard.fields import number
from jkz.dashboard.pages import Values, lists
from jkz.dashboard.rendering import render
from jkz.dashboard.sign_ins import Person
from jkz.issues import records
from runa import CommandError

STATUS = {
    "invalid_arguments": 400,
    "forbidden": 403,
    "not_found": 404,
    "store_unavailable": 503,
    "not_initialized": 503,
}
# The hints of other errors are advice for agents, or for a terminal.
HINTS_FOR_PEOPLE = ("forbidden", "unproven", "store_unavailable", "not_initialized")
NEWS = 20  # events that explain a refusal


class Visit:
    """One request."""

    def __init__(self, workspace: Workspace, request: Request, body: bytes) -> None:
        self.workspace = workspace
        self.request = request
        self.query = {**request.query_params, **request.path_params}
        if "jkz-seen" in request.headers:
            self.query["polling"] = "yes"
        # A browser sends each line break as two characters.
        sent = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
        self.form = {name: text.replace("\r\n", "\n") for name, text in sent} | request.path_params
        # Browsers share cookies between ports, and two projects' dashboards may be open at once.
        self.cookie = f"jkz_{request.url.port or ''}"
        self.secret = request.cookies.get(self.cookie, "")
        self.person: Person | None = None
        self.address = quote(request.scope["path"])
        if request.url.query:
            self.address += f"?{request.url.query}"

    def frame(self) -> Values:
        """What every page shows around its content."""
        waiting = lists.waiting_count(self.workspace) if self.person else 0
        return {"project": self.workspace.name, "person": self.person, "waiting": waiting, "address": self.address}


def status_of(error: CommandError) -> int:
    return STATUS.get(error.code, 409)


def for_people(error: CommandError) -> CommandError:
    hint = error.hint if error.code in HINTS_FOR_PEOPLE else None
    return CommandError(error.message, code=error.code, hint=hint)


def error_page(visit: Visit, error: CommandError) -> Response:
    """It offers no action, so the second click of a double click finds nothing to land on."""
    status = status_of(error)
    is_form = visit.request.method == "POST"
    if status == 503:  # Anyone can see this page, and the store's message says where it is.
        error = CommandError("The store cannot be reached.", code=error.code, hint="`jkz health-report` says why.")
        visit.person = None
    values = {
        "error": for_people(error),
        "is_form": is_form,
        "issue": visit.query.get("issue"),
        "written": forms.written(visit.form),
        "news": _news(visit),
    }
    response = render("error", visit.frame() | values, status)
    if status == 503 and not is_form:
        response.headers["Refresh"] = "5"
    return response


def _news(visit: Visit) -> list[Logged]:
    """What has happened to the issue since the `version` that the form was shown with."""
    with suppress(CommandError):
        if visit.person and "issue" in visit.query and (version := number(visit.form, "version")):
            with visit.workspace.store.read() as tx:
                log = events.page(tx, records.key_of(visit.query["issue"]), NEWS, None)
            return [event for event in log["events"] if event["id"] > version]
    return []
