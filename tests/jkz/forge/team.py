"""A crew whose repository is on the real Gitea."""

from itertools import count

from tests import processes
from tests.jkz.crew import Crew
from tests.jkz.forge.steps import lines


class Team(Crew):
    """Its repository is on Gitea, where `main` needs jkz's status. jkz is `bot` there, and people are `writer`."""

    def __init__(self, jkz, gitea):
        super().__init__(jkz)
        self.gitea = gitea
        self.repo = gitea.new_repository()
        self.env = {"JKZ_FORGE_TOKEN": gitea.tokens["bot"]}
        jkz.configure(forge_token=gitea.tokens["bot"])
        self.git("remote", "add", "origin", gitea.remote(self.repo))
        self.git("push", "-q", "origin", "main")
        processes.until(lambda: not self.call("GET", "")["empty"], "Gitea's queue, before which it has no pulls")
        rule = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": ["jkz/approved"]}
        self.call("POST", "/branch_protections", **rule)
        self.label = self.call("POST", "/labels", name="jkz", color="ededed")["id"]
        self.link()

    def link(self, more="", checks=""):
        table = f'[forge]\nkind = "gitea"\nrepo = "{self.repo}"\nurl = "{self.gitea.url}"\n{more}'
        self.hire('remote = "origin"\n', table, checks)

    def call(self, method, path, /, **body):
        return self.gitea.call(method, f"/repos/{self.repo}{path}", **body)

    def open_issue(self, title="Export orders"):
        return str(self.call("POST", "/issues", title=title, body="As CSV.", labels=[self.label])["number"])

    def sync(self):
        return lines(self.jkz("sync"))

    def hand_in(self, key, files=None):
        """Work by hand goes to review, on the issue's own branch. Returns its commit."""
        self.sync()
        self.jkz("edit", issue=key, route="quick")
        self.move("building", key)
        self.git("checkout", "-qb", f"jkz/{key}", "main")
        commit = self.commit(files)
        self.do("builder", key)
        self.move("reviewing", key)
        return commit

    def labels(self, key):
        return sorted(label["name"] for label in self.call("GET", f"/issues/{key}")["labels"])

    def history(self, commit):
        """Every status that the commit has had, the earliest first."""
        statuses = []
        pages = count(1)
        while found := self.call("GET", f"/statuses/{commit}?page={next(pages)}"):
            statuses += found
        return sorted(statuses, key=lambda each: each["id"])

    def states(self, commit):
        return [each["status"] for each in self.history(commit) if each["context"] == "jkz/approved"]

    def merge(self, pull):
        """Gitea's refusal, or "merged". It first works out in the background whether the branches conflict."""

        def attempt():
            reply = self.gitea.request("POST", f"/repos/{self.repo}/pulls/{pull}/merge", by="writer", Do="merge")
            return "merged" if reply.is_success else "try again later" not in reply.text and reply.json()["message"]

        return processes.until(attempt, "Gitea's answer to the merge")
