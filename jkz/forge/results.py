"""Taking in the results of the forge's checks."""

from jkz import clock, limits
from jkz.config.policy import Policy
from jkz.config.workspace import Workspace
from jkz.forge.api import Api, Result
from jkz.forge.client import ForgeError
from jkz.forge.passes import Line, Pass
from jkz.forge.statuses import own_name
from jkz.issues import check_runner, checks, links, records
from jkz.jobs import leases
from jkz.pipeline import rounds
from jkz.pipeline.table import JUDGED, OPEN
from jkz.store import Record, Transaction

SILENT_SECONDS = 1800


def awaited(tx: Transaction, policy: Policy) -> dict[str, list[Record]]:
    """The latest jobs of the forge's checks that have no result, by commit. One in error may still get one."""
    found: dict[str, list[Record]] = {}
    sql = """SELECT * FROM job
        WHERE kind = ? AND status IN ('pending', 'running', 'error') AND key LIKE ?"""
    for job in tx.rows(sql, checks.KIND, f"{checks.ON_FORGE}%") if policy.forge and policy.forge.checks else ():
        issues = check_runner.issues_with(tx, job["tree"])
        wanted = [each for each in issues if each.phase in (JUDGED if job["status"] == "error" else OPEN)]
        if any(
            jobs and jobs[0]["id"] == job["id"] for each in wanted for jobs in checks.runs(tx, policy, each).values()
        ):
            found.setdefault(job["commit_hash"], []).append(job)
    return found


def passed(tx: Transaction, policy: Policy, key: str) -> list[Record]:
    """The jobs of the forge's checks that have passed on a commit under review. There they can still turn red."""
    issue = records.load(tx, key)
    checks.refresh(tx, policy, issue)
    names = rounds.checks_in(issue, "passed")
    return [jobs[0] for check, jobs in checks.runs(tx, policy, issue).items() if check.name in names and not check.run]


def look_again(run: Pass) -> None:
    """At one issue's passed checks, each in its turn, so that a pass's requests do not grow with the issues."""
    if not run.forge.checks:
        return
    with run.workspace.store.read() as tx:
        last = links.recall(tx, "looked again").get("issue", "")
        keys = [row["key"] for row in tx.rows("SELECT key FROM issue WHERE phase IN ('reviewing', 'qa')")]
        turns = ((key, passed(tx, run.policy, key)) for key in sorted(keys, key=lambda key: (key <= last, key)))
        key, jobs = next((turn for turn in turns if turn[1]), ("", []))
    if jobs:
        receive(run, jobs)
        run.write(lambda inspection: links.remember(inspection.tx, "looked again", {"issue": key}))


def receive(run: Pass, jobs: list[Record]) -> None:
    """Ask for these checks, which are on one commit."""
    results, problem = read(run.api, jobs)
    if problem:
        run.complain(jobs[0]["issue"], problem)
    run.write(
        lambda inspection: run.done.extend(record(run.workspace, inspection.tx, run.policy, jobs, results, problem))
    )


def read(api: Api, jobs: list[Record]) -> tuple[dict[str, Result], str]:
    """With the problem, if there was one. The commit's statuses count even if the token may not read its check runs."""
    commit, results = jobs[0]["commit_hash"], dict[str, Result]()
    try:
        if (found := api.status_results(commit)) is not None:
            results = {each.name: each for each in found}
            if any(job["name"] not in results for job in jobs):
                results = {each.name: each for each in api.check_runs(commit)} | results
    except ForgeError as error:
        return results, str(error)
    return results, ""


def record(
    workspace: Workspace, tx: Transaction, policy: Policy, jobs: list[Record], results: dict[str, Result], problem: str
) -> list[Line]:
    """Returns what has changed."""
    now, changed = clock.now(), []
    for job in (job for each in jobs for job in leases.latest(tx, checks.KIND, each["key"])):
        name = job["name"]
        if name not in results and job["status"] in ("passed", "failed"):
            continue
        result = results.get(name, Result(name, job["status"] if problem else "pending", problem))
        if result.status == "pending" and now >= job["queued_at"] + SILENT_SECONDS:
            others = ", ".join(sorted(results.keys() - {own_name(workspace)})) or "none"
            said = f"The forge has no check of this name after 30 minutes. It has: {others}."
            hint = problem or "Push the commit, start your CI, or correct `checks` in [forge]."
            result = Result(name, "error", f"{said} {hint}")
        # While passes renew it, the job counts as attended, and a running one as leased.
        lease = {"renewed_at": now, "lease": checks.UNATTENDED_SECONDS}
        tx.update("job", "id", job["id"], {"status": result.status, "output": result.output[: limits.NOTE], **lease})
        if result.status != job["status"]:
            check_runner.announce(workspace, tx, policy, job["tree"], f"{name} {result.status}", checks.JKZ)
            changed.append(Line(issue=job["issue"], text=f"The check {name}: {result.status}."))
    return changed
