"""Hands a project's own history to jkz, one commit an issue, and prints what jkz says of each as a line of JSON.

    python -m tests.jkz.checks.replay REPOSITORY POLICY_FILE COMMITS

It takes the latest commits of the first-parent line that touch a path with "test" in it, outside .github. One whose
subject has the word "fix" is a bug.
"""

import json
import re
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.jkz.driver import Driver, git


def replay(jkz, commit):
    subject = git(jkz.root, "log", "-1", "--format=%s", commit)
    issue_type = "bug" if re.search(r"\bfix", subject, re.IGNORECASE) else "feature"
    key = f"c{commit[:8]}"
    git(jkz.root, "checkout", "-qf", "-B", key, commit)
    git(jkz.root, "branch", "-f", "replayed", f"{commit}^")
    jkz.move("ready", key, route="quick", issue_type=issue_type)
    jkz.move("building", key)
    jkz.agent("builder", key, session="builder", report=subject, commit=commit)
    jkz.move("reviewing", key, take_over=True)
    jkz("check", issue=key)
    entry = jkz.status(key)
    return {
        "commit": commit[:8],
        "subject": subject,
        "type": issue_type,
        "checks": entry["checks"],
        "warnings": entry["warnings"],
    }


def main(repository, policy_file, commits):
    with tempfile.TemporaryDirectory(prefix="jkz-replay-") as scratch:
        root = Path(scratch, "project").resolve()
        git(scratch, "clone", "-q", str(Path(repository).resolve()), str(root))
        git(root, "remote", "remove", "origin")
        git(root, "branch", "replayed")
        (root / ".git/info/exclude").write_text("/jkz.toml\n/.mcp.json\n")
        chosen = git(root, "rev-list", "--first-parent", f"-{commits}", "HEAD", "--", "*test*", ":!.github").split()
        with closing(Driver(root, None)) as jkz:
            jkz("init_project")
            jkz.configure('base = "replayed"\n' + Path(policy_file).read_text(encoding="utf-8"))
            jkz("trust")
            for commit in reversed(chosen):
                print(json.dumps(replay(jkz, commit)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
