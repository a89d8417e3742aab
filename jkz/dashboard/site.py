"""The dashboard's routes: who may see a page, and who may act."""

import secrets
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response

from jkz import clock
from jkz.config.workspace import Actor, Workspace
from jkz.dashboard import forms, sign_ins
from jkz.dashboard.pages import Page, Query, Values, charts, diffs, issues, lists
from jkz.dashboard.rendering import FOLDER, HEADERS, issue_url, link, render
from jkz.dashboard.sign_ins import Person, SignIns
from jkz.issues import jobs, records, status
from jkz.text.digests import digest
from runa import CommandError, Route

PAGES: dict[str, Page] = {
    "/": lists.board,
    "/waiting": lists.waiting,
    "/phases/{phase}": lists.phase,
    "/search": lists.search,
    "/issues/{issue:path}": issues.issue,
    "/diff/{issue:path}": diffs.diff,
    "/jobs/{job}": issues.job,
    "/new": issues.edit,
    "/edit/{issue:path}": issues.edit,
    "/charts": charts.charts,
}
FORMS: dict[str, forms.Handler] = {
    "/issues/{issue:path}": forms.act,
    "/new": forms.save,
    "/edit/{issue:path}": forms.save,
}
STATUS = {
    "invalid_arguments": 400,
    "forbidden": 403,
    "not_found": 404,
    "store_unavailable": 503,
    "not_initialized": 503,
}
# The hints of other errors are advice for agents, or for a terminal.
HINTS_FOR_PEOPLE = ("forbidden", "unproven", "store_unavailable", "not_initialized")
REFRESH_SECONDS = 15  # Holds end, agents go idle and branches move, and none of these makes an event.


class Visit:
    """One request."""

    def __init__(self, workspace: Workspace, request: Request, body: bytes) -> None:
        self.workspace, self.request = workspace, request
        polling = {"polling": "yes"} if "jkz-seen" in request.headers else {}
        self.query = {**request.query_params, **request.path_params, **polling}
        # A browser sends each line break as two characters.
        sent = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
        self.form = {name: text.replace("\r\n", "\n") for name, text in sent} | request.path_params
        # Browsers share cookies between ports, and two projects' dashboards may be open at once.
        self.cookie = f"jkz_{request.url.port or ''}"
        self.secret = request.cookies.get(self.cookie, "")
        self.person: Person | None = None
        self.address = quote(request.scope["path"]) + (f"?{request.url.query}" if request.url.query else "")

    def frame(self) -> Values:
        """What every page shows around its content."""
        waiting = lists.waiting_count(self.workspace) if self.person else 0
        return {"project": self.workspace.name, "person": self.person, "waiting": waiting, "address": self.address}


class Site:
    """The dashboard's pages and forms, as routes of the HTTP server."""

    def __init__(self) -> None:
        self.sign_ins = SignIns()

    def routes(self) -> list[Route]:
        return [
            *(self._route("GET", path, self._show, page) for path, page in PAGES.items()),
            *(self._route("POST", path, self._submit, handler) for path, handler in FORMS.items()),
            self._route("GET", "/sign-in", _sign_in_page),
            self._route("POST", "/sign-in", self._sign_in),
            self._route("POST", "/sign-out", self._sign_out),
            self._route("GET", "/enter", self._enter),
            *(_static(file.name) for file in (FOLDER / "static").iterdir()),
            self._route("GET", "/{rest:path}", self._nothing),
        ]

    def _route(self, method: str, path: str, answer: Callable[..., Response], *more: Any) -> Route:
        def handler(workspace: Workspace, request: Request, body: bytes) -> Response:
            visit = Visit(workspace, request, body)
            try:
                if method == "POST":
                    _check_same_origin(visit)
                return answer(visit, *more)
            except CommandError as error:
                return _error_page(visit, error)

        return Route(path, handler, "self", [method])

    def _show(self, visit: Visit, page: Page) -> Response:
        visit.person = self.sign_ins.person(visit.workspace, visit.secret)
        if visit.person is None:
            return RedirectResponse(link("/sign-in", next=visit.address), 303)
        frame = visit.frame()
        # This is read first, so that a change meanwhile shows at the next poll.
        version = digest([_version(visit.workspace, visit.query), frame["waiting"], visit.person])
        if visit.request.headers.get("jkz-seen") == version:
            return Response(status_code=204, headers=HEADERS)
        if page is issues.issue and visit.query.get("round"):
            page = issues.one_round
        return render(page.__name__, {**frame, "version": version, **page(visit.workspace, visit.query)})

    def _submit(self, visit: Visit, handler: forms.Handler) -> Response:
        person = self._sender(visit)
        if not person.approver:
            hint = "That takes an admin token named in JKZ_APPROVERS."
            raise CommandError(f"{person.name} is not an approver.", code="forbidden", hint=hint)
        try:
            entry = handler(visit.workspace, visit.form, Actor(person.name, "dashboard"))
        except CommandError as error:
            if handler is not forms.save or error.code == "conflict":
                raise
            values = {**visit.frame(), **issues.edit(visit.workspace, visit.query), "form": visit.form}
            return render("edit", values | {"error": _for_people(error)}, 400)
        return RedirectResponse(issue_url(entry["issue"], done=entry["round"]), 303)

    def _nothing(self, visit: Visit) -> Response:
        visit.person = self.sign_ins.person(visit.workspace, visit.secret)
        raise CommandError("There is no such page.", code="not_found")

    def _sender(self, visit: Visit) -> Person:
        visit.person = person = self.sign_ins.person(visit.workspace, visit.secret)
        if not (person and secrets.compare_digest(visit.form.get("key", "").encode(), person.form_key.encode())):
            raise CommandError("The sign-in that this form belongs to has ended.", code="forbidden")
        return person

    def _sign_in(self, visit: Visit) -> Response:
        secret = self.sign_ins.start(visit.workspace, visit.form.get("token", ""))
        return _signed_in(visit, secret, "That token is unknown, revoked or expired.")

    def _enter(self, visit: Visit) -> Response:
        secret = self.sign_ins.enter(visit.query.get("key", ""))
        return _signed_in(visit, secret, "That link has been used. Start `jkz dashboard` again for another.")

    def _sign_out(self, visit: Visit) -> Response:
        self._sender(visit)
        self.sign_ins.end(visit.workspace, visit.secret)
        response = RedirectResponse("/sign-in", 303)
        response.delete_cookie(visit.cookie)
        return response


def _version(workspace: Workspace, query: Query) -> object:
    """It changes whenever the page may have. A running job's output changes with no event."""
    with workspace.store.read() as tx:
        key = records.key_of(query["issue"]) if "issue" in query else None
        is_live = "job" in query or (key and any(job["issue"] == key for job in jobs.running(tx)))
    return status.version(workspace, key), clock.now() // (2 if is_live else REFRESH_SECONDS)


def _error_page(visit: Visit, error: CommandError) -> Response:
    """It offers no action, so the second click of a double click finds nothing to land on."""
    code, is_form = STATUS.get(error.code, 409), visit.request.method == "POST"
    if code == 503:  # Anyone can see this page, and the store's message says where it is.
        error.message, error.hint, visit.person = "The store cannot be reached.", "`jkz health-report` says why.", None
    values = {"error": _for_people(error), "form": visit.form, "is_form": is_form, "issue": visit.query.get("issue")}
    response = render("error", visit.frame() | values, code)
    response.headers.update({"Refresh": "5"} if code == 503 and not is_form else {})
    return response


def _for_people(error: CommandError) -> CommandError:
    return CommandError(error.message, code=error.code, hint=error.hint if error.code in HINTS_FOR_PEOPLE else None)


def _sign_in_page(visit: Visit, refusal: str | None = None) -> Response:
    values = {"error": refusal and CommandError(refusal), "next": visit.query.get("next", "/")}
    return render("sign_in", visit.frame() | values, 403 if refusal else 200)


def _signed_in(visit: Visit, secret: str | None, refusal: str) -> Response:
    if secret is None:
        return _sign_in_page(visit, refusal)
    wanted = visit.query.get("next", "")
    is_page = wanted.partition("?")[0] in PAGES or any(
        wanted.startswith(path.partition("{")[0]) for path in PAGES if "{" in path
    )
    response = RedirectResponse(wanted if is_page else "/", 303)
    secure = "https" in (visit.request.url.scheme, visit.request.headers.get("x-forwarded-proto"))
    response.set_cookie(visit.cookie, secret, sign_ins.SECONDS, secure=secure, httponly=True, samesite="lax")
    return response


def _check_same_origin(visit: Visit) -> None:
    """The server lets any port of its own host call it, which is not close enough for a cookie."""
    request = visit.request
    if site := request.headers.get("sec-fetch-site"):
        same = site in ("same-origin", "none")
    else:
        same = urlsplit(request.headers.get("origin", str(request.url))).netloc == request.url.netloc
    if not same:
        visit.form = {}  # Its text is not the person's, so it is not shown back.
        raise CommandError("This form was sent from another site.", code="forbidden")


def _static(name: str) -> Route:
    return Route(
        f"/static/{name}", lambda: FileResponse(FOLDER / "static" / name, headers={"Cache-Control": "no-cache"}), "self"
    )
