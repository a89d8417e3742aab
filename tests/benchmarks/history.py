"""A project with a long history: ten issues are worked through jkz, and their export is multiplied and imported."""

import json
import sys
import time
from pathlib import Path

from tests.processes import Stdio, run

JKZ = [Path(sys.executable).with_name("jkz")]
STEPS = (0, 1, 4, 6, 8, 10, 12, 14, 16, 19)  # With their registration, these make ten events an issue on average.
RECENT = 500
"""However many issues there are, this many are from the last 30 days."""
GIVEN = {"report": "Stream the rows.\n" * 40, "verdict": "pass", "evidence": "export.py:12 streams rows"}


def payload(result):
    assert not result["isError"], result
    return result["structuredContent"]


def register(server, key):
    return payload(
        server.call("transition_phase", {"issue": key, "to": "ready", "title": f"Export table {key} as CSV"})
    )


def advance(server, entry):
    step = entry["next"][0]
    return payload(server.call(step["tool"], step["arguments"] | {name: GIVEN[name] for name in step["needs"]}))


def succeed(*words, **options):
    done = run([*JKZ, *words], timeout=900, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def relax(cwd, **options):
    """These issues have no commits."""
    (cwd / "jkz.toml").write_text("strict = false")
    succeed("trust", "--yes", cwd=cwd, **options)


def write_export(folder, issues, work=None):
    """`work` makes other ten issues, in the project that it is given."""
    sample = folder / "sample"
    if not sample.exists():
        sample.mkdir()
        succeed("init-project", cwd=sample)
        relax(sample)
        (work or _work_sample)(sample)
        succeed("export", "sample.jsonl", cwd=sample)
    header, *lines, _ = map(json.loads, (sample / "sample.jsonl").read_text().splitlines())
    lines = [line for line in lines if line["row"].get("kind") != "trust"]
    copies, path, now = issues // len(STEPS), folder / f"{issues}.jsonl", int(time.time())
    with path.open("w") as file:
        print(json.dumps(header), file=file)
        for table in ("issue", "event", "deliberation"):
            for copy in range(copies):
                age = (copies - 1 - copy) * len(STEPS) * 30 * 86_400 // RECENT
                for line in filter(lambda line: line["table"] == table, lines):
                    print(json.dumps({"table": table, "row": _copied(line["row"], copy, now - age)}), file=file)
        kept = sum(line["table"] in ("issue", "event", "deliberation") for line in lines)
        print(json.dumps({"end": header["format"], "rows": kept * copies}), file=file)
    return path


def _work_sample(sample):
    with Stdio([*JKZ, "--mcp"], cwd=sample, env={"JKZ_AUTO_APPROVE": "true"}) as server:
        for number, steps in enumerate(STEPS):
            entry = register(server, f"S{number}")
            for _ in range(steps):
                if entry["next"][0]["tool"]:
                    entry = advance(server, entry)
                else:
                    succeed("complete", entry["issue"], cwd=sample)
                    succeed("reopen", entry["issue"], cwd=sample)
                    entry = payload(server.call("get_status", {"issue": entry["issue"]}))["issues"][0]


def _copied(row, copy, when):
    row = row | {name: when for name in ("at", "changed_at", "registered_at") if name in row}
    row |= {name: row[name] + copy * 1000 for name in ("id", "version") if name in row}
    row |= {name: f"{row[name]}-{copy}" for name in ("key", "issue") if row.get(name)}
    if "state" in row:
        state = json.loads(row["state"]) | {"key": row["key"]}
        state |= {name: [f"{key}-{copy}" for key in state[name]] for name in ("depends_on", "unmet")}
        row["state"] = json.dumps(state)
    return row
