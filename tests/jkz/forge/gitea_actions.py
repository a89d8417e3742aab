"""A scripted runner for Gitea's Actions. It runs nothing: the test gives each job's result."""

from tests import processes

SERVICE = "/api/actions/runner.v1.RunnerService"
NOW = "2026-01-01T00:00:00Z"


def workflow(name, **needs):
    """A workflow's file. Each keyword is a job, with the list of those that it needs."""
    jobs = [
        f"  {job}: {{runs-on: scripted, needs: {needed}, steps: [{{run: 'true'}}]}}" for job, needed in needs.items()
    ]
    return "\n".join([f"name: {name}", "on: pull_request", "jobs:", *jobs, ""])


class Runner:
    def __init__(self, gitea, repo):
        self._gitea = gitea
        self._headers = {}
        token = gitea.call("POST", f"/repos/{repo}/actions/runners/registration-token")["token"]
        runner = self._call("Register", name="scripted", token=token, labels=["scripted"])["runner"]
        self._headers = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}

    def take(self):
        """The next job that waits. Its `context` names its `job` and the file of its `workflow`."""
        return processes.until(lambda: self._call("FetchTask").get("task"), "a job for the runner")

    def finish(self, task, result, *log):
        rows = [{"time": NOW, "content": line} for line in log or ["Done."]]
        self._call("UpdateLog", taskId=task["id"], rows=rows, noMore=True)
        self._call("UpdateTask", state={"id": task["id"], "result": f"RESULT_{result.upper()}", "stoppedAt": NOW})

    def _call(self, method, **body):
        response = self._gitea.http.post(f"{self._gitea.url}{SERVICE}/{method}", json=body, headers=self._headers)
        assert response.is_success, response.text
        return response.json()
