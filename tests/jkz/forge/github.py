"""A stand-in for GitHub on loopback. It is not GitHub: it follows GitHub's published description of its API.

Given that description, it checks each request and each reply, and keeps what does not fit in `violations`.
"""

import hashlib
import itertools
import json
import re
import subprocess
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from jkz import clock

TOKEN = "github_pat_0f_the_stand_in"
REPO = "acme/shop"
ROOT = f"/api/v3/repos/{REPO}"
ROUTES = {
    ("GET", ""): "get_repository",
    ("GET", "/issues"): "list_issues",
    ("GET", "/issues/{issue_number}"): "get_issue",
    ("POST", "/issues"): "add_issue",
    ("PATCH", "/issues/{issue_number}"): "edit_issue",
    ("POST", "/labels"): "add_label",
    ("GET", "/labels/{name}"): "get_label",
    ("PATCH", "/labels/{name}"): "edit_label",
    ("POST", "/issues/{issue_number}/labels"): "add_labels",
    ("DELETE", "/issues/{issue_number}/labels/{name}"): "remove_label",
    ("GET", "/issues/{issue_number}/comments"): "list_comments",
    ("POST", "/issues/{issue_number}/comments"): "add_comment",
    ("PATCH", "/issues/comments/{comment_id}"): "edit_comment",
    ("GET", "/pulls"): "list_pulls",
    ("POST", "/pulls"): "open_pull",
    ("GET", "/pulls/{pull_number}"): "get_pull",
    ("GET", "/pulls/{pull_number}/reviews"): "list_reviews",
    ("GET", "/pulls/{pull_number}/comments"): "list_line_comments",
    ("POST", "/statuses/{sha}"): "add_status",
    ("GET", "/commits/{ref}/status"): "list_statuses",
    ("GET", "/commits/{ref}/check-runs"): "list_check_runs",
    ("GET", "/check-runs/{check_run_id}/annotations"): "list_annotations",
    ("GET", "/actions/runs"): "list_workflow_runs",
    ("GET", "/actions/jobs/{job_id}/logs"): "get_log",
    ("GET", "/collaborators/{username}/permission"): "get_permission",
}


class Request(NamedTuple):
    method: str
    path: str
    status: int


class Answer(Exception):
    """An error, as a route or a test's hook gives it. With `cut`, the reply breaks off."""

    def __init__(self, status, message="Not Found", headers=None, *, cut=False):
        self.status = status
        self.body = {"message": message, "documentation_url": "https://docs.example.com"}
        self.headers = headers or {}
        self.cut = cut


class GitHub:
    """One repository, whose commits are those of the bare repository `git`.

    A test may set `before` and `after` to a function of a request's method and path, which can raise an Answer.
    """

    def __init__(self, description, git):
        self.description = description
        self.git = git
        self.issues = {}
        self.comments = {}
        self.pulls = {}
        self.statuses = {}
        self.check_runs = {}
        self.requests = []
        self.violations = []
        self.headers = {}
        self.writers = {"ada"}
        self.tokens = {TOKEN}
        self.labels = {}
        self.annotations = {}
        self.workflow_runs = []
        self.logs = {}
        self.downloads = []  # the Authorization header of each request for a log's own address
        self.before = self.after = lambda method, path: None
        self.repository_id = 1
        self._skipped = 0
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        handler = type("Handler", (_Handler,), {"github": self})
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    # What a test does, as people on GitHub would.

    @property
    def now(self):
        return int(time.time()) + self._skipped

    def wait(self, seconds=60):
        self._skipped += seconds

    def open_issue(self, title="Export orders", body="As CSV.", labels=("jkz",), **more):
        number = next(each for each in itertools.count(len(self.issues) + 1) if each > max(self.issues, default=0))
        self.issues[number] = {"number": number, "state": "open", "html_url": f"{self.url}/{REPO}/issues/{number}"}
        self.edit(number, title=title, body=body, labels=list(labels), **more)
        return number

    def edit(self, number, **changes):
        self.issues[number] |= {**changes, "updated_at": clock.stamp(self.now)}

    def open_pull(self, branch, base="main"):
        return self._open_pull(branch, base, "By hand", "")[1]["number"]

    def merge(self, number, *, closes=None):
        self.pulls[number] |= {"merged_at": clock.stamp(self.now), "merged_head": self._head(self.pulls[number])}
        for each in filter(None, [number, closes]):
            self.edit(each, state="closed")

    def say(self, number, login, body, kind="conversation", **more):
        comment = {"id": next(self._ids), "body": body, "user": {"login": login}, **more}
        self.comments[comment["id"]] = (number, kind, comment | {"html_url": f"{self.url}/c/{comment['id']}"})
        self.edit(number)
        return comment["id"]

    def said(self, number, kind="conversation"):
        return [comment for where, its_kind, comment in self.comments.values() if (where, its_kind) == (number, kind)]

    def states(self, commit, context="jkz/approved"):
        return [each["state"] for each in self.statuses.get(commit, ()) if each["context"] == context]

    # The API.

    def answer(self, method, target, headers, body):
        address = urlsplit(target)
        if address.path.startswith("/logs/"):
            self.downloads.append(headers["Authorization"])
            return 200, {}, self.logs[int(address.path.removeprefix("/logs/"))].encode(), False
        path = address.path.removeprefix(ROOT)
        query = dict(parse_qsl(address.query))
        route, values = next(
            (route, {name: unquote(value) for name, value in match.groupdict().items()})
            for route in ROUTES
            if route[0] == method and (match := re.fullmatch(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", route[1]), path))
        )
        more = dict(self.headers)
        cut = False
        errors = [] if headers["X-GitHub-Api-Version"] and headers["User-Agent"] else ["it names no version or agent"]
        try:
            if headers["Authorization"] not in [f"Bearer {token}" for token in self.tokens]:
                raise Answer(401, "Bad credentials")
            self.before(method, path)
            with self._lock:
                status, data = getattr(self, f"_{ROUTES[route]}")(*values.values(), **query, **body or {})
            self.after(method, path)
            if ROUTES[route].startswith("list_"):
                data = self._page(data, path, query, more)
        except Answer as answer:
            status = answer.status
            data = answer.body
            more = more | answer.headers
            cut = answer.cut
        if self.description:
            operation = self.description.operation(*route)
            schema = self.description.reply_schema(operation, status)
            data = self.description.fill(schema, data)
            errors += self.description.request_errors(operation, values | query, body)
            errors += self.description.errors(schema, data)
        content = json.dumps(data, sort_keys=True).encode()
        if method == "GET" and status == 200:
            more["ETag"] = f'W/"{hashlib.sha256(content).hexdigest()}"'
            if headers["If-None-Match"] == more["ETag"]:
                status = 304
                content = b""
        self.violations += [f"{method} {target}: {each}" for each in errors]
        self.requests.append(Request(method, path, status))
        return status, more, content, cut

    def _page(self, data, path, query, headers):
        key = None if isinstance(data, list) else next(name for name in data if isinstance(data[name], list))
        size = min(int(query.get("per_page", 30)), 100)
        page = int(query.get("page", 1))
        items = data[key] if key else data
        if len(items) > size * page:
            following = urlencode(query | {"page": page + 1})
            headers["Link"] = f'<{self.url}/api/v3/repositories/1{path}?{following}>; rel="next"'
        items = items[size * (page - 1) : size * page]
        return data | {key: items} if key else items

    def _issue(self, number):
        if int(number) not in self.issues:
            raise Answer(410, "This issue was deleted")
        return self.issues[int(number)]

    def _labels(self, issue):
        return [{"name": name} for name in issue["labels"]]

    def _commit(self, name):
        argv = ["git", "-C", self.git, "rev-parse", "-q", "--verify", f"{name}^{{commit}}"]
        return subprocess.run(argv, capture_output=True, text=True).stdout.strip()

    def _head(self, pull):
        return pull.get("merged_head") or self._commit(pull["branch"])

    def _pull(self, number):
        pull = self.pulls[number]
        issue = self.issues[number]
        repo = {"id": self.repository_id, "created_at": None}
        return {name: issue[name] for name in ("number", "state", "title", "html_url")} | {
            "created_at": pull["created_at"],
            "merged_at": pull.get("merged_at"),
            "head": {"label": f"acme:{pull['branch']}", "ref": pull["branch"], "sha": self._head(pull), "repo": repo},
            "base": {"label": f"acme:{pull['base']}", "ref": pull["base"], "sha": "0" * 40, "repo": repo},
        }

    def _get_repository(self):
        return 200, {"id": self.repository_id, "created_at": "2020-01-01T00:00:00Z"}

    def _list_issues(self, state="open", labels=None, since="", sort="created", **_):
        found = [
            issue | {"labels": self._labels(issue)}
            for issue in self.issues.values()
            if state in ("all", issue["state"]) and issue["updated_at"] >= since and labels in (None, *issue["labels"])
        ]
        return 200, sorted(found, key=lambda each: each["updated_at" if sort == "updated" else "number"], reverse=True)

    def _get_issue(self, number):
        return 200, self._issue(number) | {"labels": self._labels(self._issue(number))}

    def _add_issue(self, title, body, labels):
        return 201, self._get_issue(self.open_issue(title, body, labels))[1]

    def _edit_issue(self, number, state):
        self.edit(self._issue(number)["number"], state=state)
        return self._get_issue(number)

    def _add_label(self, name, color, description):
        if name in self.labels or len(name) > 50 or len(description) > 100:
            raise Answer(422, "Validation Failed")
        self.labels[name] = {"name": name, "color": color, "description": description}
        return 201, self.labels[name]

    def _get_label(self, name):
        if name not in self.labels:
            raise Answer(404)
        return 200, self.labels[name]

    def _edit_label(self, name, description):
        self.labels[name]["description"] = description
        return 200, self.labels[name]

    def _add_labels(self, number, labels):
        self.edit(int(number), labels=list(dict.fromkeys([*self._issue(number)["labels"], *labels])))
        return 200, self._labels(self._issue(number))

    def _remove_label(self, number, name):
        self.edit(int(number), labels=[each for each in self._issue(number)["labels"] if each != name])
        return 200, self._labels(self._issue(number))

    def _list_comments(self, number, **_):
        return 200, self.said(self._issue(number)["number"])

    def _add_comment(self, number, body):
        if len(body) > 65_536:
            raise Answer(422, "Body is too long")
        return 201, self.comments[self.say(self._issue(number)["number"], "bot", body)][2]

    def _edit_comment(self, comment, body):
        if int(comment) not in self.comments:
            raise Answer(404)
        self.comments[int(comment)][2]["body"] = body
        return 200, self.comments[int(comment)][2]

    def _list_pulls(self, state, head, **_):
        pulls = map(self._pull, sorted(self.pulls, reverse=True))
        return 200, [pull for pull in pulls if state in ("all", pull["state"]) and pull["head"]["label"] == head]

    def _open_pull(self, head, base, title, body):
        taken = [pull["base"]["ref"] for pull in self._list_pulls("open", f"acme:{head}")[1]]
        if not (self._commit(head) and self._commit(base)) or base in taken:
            raise Answer(422, "Validation Failed")
        number = self.open_issue(title, body, [], pull_request={"url": self.url})
        self.pulls[number] = {"branch": head, "base": base, "created_at": clock.stamp(self.now)}
        return 201, self._pull(number)

    def _get_pull(self, number):
        return 200, self._pull(int(number)) | {"mergeable": self.pulls[int(number)].get("mergeable")}

    def _list_reviews(self, number, **_):
        return 200, self.said(int(number), "review")

    def _list_line_comments(self, number, **_):
        return 200, self.said(int(number), "line")

    def _add_status(self, commit, **status):
        if not self._commit(commit) or len(status["description"]) > 140:
            raise Answer(422, "Validation Failed")
        self.statuses.setdefault(commit, []).append(status)
        return 201, status

    def _list_statuses(self, commit, **_):
        if not self._commit(commit):
            raise Answer(404)
        return 200, {"statuses": list({each["context"]: each for each in self.statuses.get(commit, ())}.values())}

    def _list_check_runs(self, commit, **_):
        return 200, {"check_runs": self.check_runs.get(commit, [])}

    def _list_annotations(self, check_run, **_):
        return 200, self.annotations.get(int(check_run), [])

    def _list_workflow_runs(self, head_sha, **_):
        return 200, {"workflow_runs": [run for run in self.workflow_runs if run["head_sha"] == head_sha]}

    def _get_log(self, job):
        if int(job) not in self.logs:
            raise Answer(404)
        raise Answer(302, "Found", {"Location": f"{self.url}/logs/{job}?signature=secret"})

    def _get_permission(self, login):
        return 200, {"permission": "write" if login in self.writers else "read"}


class _Handler(BaseHTTPRequestHandler):
    github: GitHub

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            status, headers, content, cut = self.github.answer(
                self.command, self.path, self.headers, json.loads(sent or "null")
            )
        except Exception as error:
            self.github.violations.append(f"{self.command} {self.path}: {error!r}")
            return
        self.send_response_only(status)
        usual = {"Date": formatdate(self.github.now, usegmt=True), "Content-Length": len(content)}
        for name, value in (usual | headers).items():
            self.send_header(name, str(value))
        try:
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if cut else content)
        except OSError:  # The test has killed the client.
            pass

    do_POST = do_PATCH = do_DELETE = do_GET
