"""The dashboard's routes: who may see a page, and who may act."""

import secrets
from collections.abc import Callable
from functools import partial
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response

from jkz import clock
from jkz.config.workspace import Actor, Workspace
from jkz.dashboard import forms, issue_form, sign_ins
from jkz.dashboard.fields import Form, Question
from jkz.dashboard.pages import Page, Query, charts, diff_page, digest_page, issue_pages, lists
from jkz.dashboard.rendering import FOLDER, HEADERS, issue_url, link, render
from jkz.dashboard.sign_ins import Person, SignIns
from jkz.dashboard.visits import Visit, error_page, for_people, status_of
from jkz.issues import jobs, records, status
from jkz.issues.status import Entry
from jkz.text.digests import digest
from runa import CommandError, Route

Handler = Callable[[Workspace, Form, Actor], Entry]

PAGES: dict[str, Page] = {
    "/": lists.board,
    "/waiting": lists.waiting,
    "/phases/{phase}": lists.phase,
    "/search": lists.search,
    "/issues/{issue:path}": issue_pages.issue,
    "/diff/{issue:path}": diff_page.diff,
    "/jobs/{job}": issue_pages.job,
    "/new": issue_form.edit,
    "/edit/{issue:path}": issue_form.edit,
    "/digest": digest_page.digest,
    "/charts": charts.charts,
}
FORMS: dict[str, Handler] = {
    "/issues/{issue:path}": forms.act,
    "/new": issue_form.save,
    "/edit/{issue:path}": issue_form.save,
}
REFRESH_SECONDS = 15  # Holds end, agents go idle and branches move, and none of these makes an event.
OUTPUT_SECONDS = 2  # Nor does a running job's output.


class Site:
    """The dashboard's pages and forms, as routes of the HTTP server."""

    def __init__(self) -> None:
        self.sign_ins = SignIns()

    def routes(self) -> list[Route]:
        return [
            *(_route("GET", path, partial(self._show, page)) for path, page in PAGES.items()),
            *(_route("POST", path, partial(self._submit, handler)) for path, handler in FORMS.items()),
            _route("GET", "/sign-in", self._sign_in_page),
            _route("POST", "/sign-in", self._sign_in),
            _route("POST", "/sign-out", self._sign_out),
            _route("GET", "/enter", self._enter),
            *(_static(file.name) for file in (FOLDER / "static").iterdir()),
            _route("GET", "/{rest:path}", self._nothing),
        ]

    def _identify(self, visit: Visit) -> Person | None:
        visit.person = self.sign_ins.person(visit.workspace, visit.secret)
        return visit.person

    def _show(self, page: Page, visit: Visit) -> Response:
        if not self._identify(visit):
            return RedirectResponse(link("/sign-in", next=visit.address), 303)
        frame = visit.frame()
        # This is read first, so that a change meanwhile shows at the next poll.
        version = digest([_version(visit.workspace, visit.query), frame["waiting"], visit.person])
        if visit.request.headers.get("jkz-seen") == version:
            return Response(status_code=204, headers=HEADERS)
        if page is issue_pages.issue and visit.query.get("round"):
            page = issue_pages.one_round
        template = page.__name__
        return render(template, {**frame, "version": version, **page(visit.workspace, visit.query)})

    def _submit(self, handler: Handler, visit: Visit) -> Response:
        """The next page gets the form's `ticket` back, which tells its script that this draft was taken."""
        person = self._identify(visit)
        if not person:
            raise CommandError("The sign-in that this form belongs to has ended.", code="forbidden")
        if not person.approver:
            hint = "That takes an admin token named in JKZ_APPROVERS."
            raise CommandError(f"{person.name} is not an approver.", code="forbidden", hint=hint)
        try:
            _check_key(visit, person)
            entry = handler(visit.workspace, visit.form, Actor(person.name, "dashboard"))
        except Question as question:
            values = {"question": question, "form": visit.form, "issue": visit.query["issue"]}
            return render("question", visit.frame() | values)
        except CommandError as error:
            return _refilled(visit, handler, error)
        told = visit.form.get("action") == "tell"
        address = issue_url(entry["issue"], done=entry["round"], told=told, ticket=visit.form.get("ticket"))
        return RedirectResponse(address, 303)

    def _nothing(self, visit: Visit) -> Response:
        self._identify(visit)
        raise CommandError("There is no such page.", code="not_found")

    def _sign_in_page(self, visit: Visit) -> Response:
        ended = None
        if visit.secret and not self._identify(visit):
            ended = self.sign_ins.why_ended(visit.workspace, visit.secret)
        return _sign_in_form(visit, ended=ended)

    def _sign_in(self, visit: Visit) -> Response:
        secret = self.sign_ins.start(visit.workspace, visit.form.get("token", ""))
        return _signed_in(visit, secret, "That token is unknown, revoked or expired.")

    def _enter(self, visit: Visit) -> Response:
        secret = self.sign_ins.enter(visit.query.get("key", ""))
        return _signed_in(visit, secret, "That link has been used. Start `jkz dashboard` again for another.")

    def _sign_out(self, visit: Visit) -> Response:
        """It needs no key, so it also works from a page of an earlier sign-in."""
        self.sign_ins.end(visit.workspace, visit.secret)
        response = RedirectResponse("/sign-in?out=yes", 303)
        response.delete_cookie(visit.cookie)
        return response


def _route(method: str, path: str, answer: Callable[[Visit], Response]) -> Route:
    def handler(workspace: Workspace, request: Request, body: bytes) -> Response:
        visit = Visit(workspace, request, body)
        try:
            if method == "POST":
                _check_same_origin(visit)
            return answer(visit)
        except CommandError as error:
            return error_page(visit, error)

    return Route(path, handler, "self", [method])


def _version(workspace: Workspace, query: Query) -> object:
    """It changes whenever the page may have."""
    key = records.key_of(query["issue"]) if "issue" in query else None
    with workspace.store.read() as tx:
        shows_output = "job" in query or (key and any(job["issue"] == key for job in jobs.running(tx)))
    seconds = OUTPUT_SECONDS if shows_output else REFRESH_SECONDS
    return status.version(workspace, key), clock.now() // seconds


def _refilled(visit: Visit, handler: Handler, error: CommandError) -> Response:
    """The refused form's page, with what was typed. An action on an issue that has changed is not offered again."""
    if handler is issue_form.save:
        template = "edit"
        values = issue_form.edit(visit.workspace, visit.query, visit.form)
    else:
        template = "issue"
        values = issue_pages.issue(visit.workspace, visit.query)
        is_unchanged = values["seen"] == visit.form.get("seen") and visit.form.get("action") in values["offered"]
        if error.code == "conflict" or not is_unchanged:
            raise error
    refusal = {"form": visit.form, "error": for_people(error), "version": "refused"}
    http_status = status_of(error) if error.code in ("forbidden", "conflict") else 400
    return render(template, visit.frame() | values | refusal, http_status)


def _sign_in_form(visit: Visit, *, refusal: str | None = None, ended: str | None = None) -> Response:
    values = {
        "error": refusal and CommandError(refusal),
        "ended": ended,
        "signed_out": "out" in visit.query and not visit.secret,
        "next": visit.query.get("next", "/"),
    }
    return render("sign_in", visit.frame() | values, 403 if refusal else 200)


def _signed_in(visit: Visit, secret: str | None, refusal: str) -> Response:
    if secret is None:
        return _sign_in_form(visit, refusal=refusal)
    wanted = visit.query.get("next", "")
    response = RedirectResponse(wanted if _is_page(wanted) else "/", 303)
    secure = "https" in (visit.request.url.scheme, visit.request.headers.get("x-forwarded-proto"))
    lifetime = 2 * sign_ins.SECONDS  # It outlasts the sign-in, so that the page can say why that ended.
    response.set_cookie(visit.cookie, secret, lifetime, secure=secure, httponly=True, samesite="lax")
    return response


def _is_page(address: str) -> bool:
    prefixes = tuple(path.partition("{")[0] for path in PAGES if "{" in path)
    return address.partition("?")[0] in PAGES or address.startswith(prefixes)


def _check_key(visit: Visit, person: Person) -> None:
    if not secrets.compare_digest(visit.form.get("key", "").encode(), person.form_key.encode()):
        message = f"This form is from an earlier sign-in, and you are now {person.name}."
        raise CommandError(message, code="forbidden", hint="Nothing was done. Send it again to act under that name.")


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
    def handler() -> Response:
        return FileResponse(FOLDER / "static" / name, headers={"Cache-Control": "no-cache"})

    return Route(f"/static/{name}", handler, "self")
