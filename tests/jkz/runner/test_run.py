"""`jkz run` through real processes and git. Its agents are the scripted stand-in."""

import json
import shutil
import signal
import sys
from pathlib import Path

import pytest

from tests import processes
from tests.jkz.crew import Crew, stand_in
from tests.jkz.driver import JKZ, ends, only
from tests.jkz.shop import BROKEN, GOOD, check
from tests.processes import until

slow = pytest.mark.slow


@pytest.fixture
def crew(jkz):
    return Crew(jkz)


def test_a_feature_goes_from_gate_to_gate_in_folders_of_its_own(crew):
    jkz, title = crew.jkz, "--help; $(touch owned) `touch owned`"
    (crew.root / ".env.test").write_text("SECRET=1\n")
    setup = json.dumps([sys.executable, "-S", "-c", "open('generated.txt', 'a').write('x')"])
    crew.hire(f'copy = [".env.test"]\nsetup = {setup}\n', '[roles.judge]\ninstructions = "Mind the migrations."\n')
    crew.plays(
        architect=[
            "write('scribble.txt', ''); note(brief=BRIEF); succeed(); print('{\"tokens\": 70, \"dollars\": 0.25}')"
        ],
        builder=[
            f"write('export.py', {BROKEN!r}); git('add', '.env.test'); report('# --amend $(touch owned)\\n\\nMore.')"
        ],
        doctor=[f"write('export.py', {GOOD!r}); succeed()"],
        judge=["note(brief=BRIEF, files=os.listdir()); write('export.py', 'spoiled'); fail('It has no header')"],
    )
    (crew.root / "export.py").write_text("The person's own edit")
    crew.add(title, "standard")

    said = crew.run(env={"JKZ_AUTO_APPROVE": "true"})
    assert "do not see your uncommitted changes to export.py" in said
    assert "waits for your approval.\n  jkz approve 1" in said
    assert crew.turns() == ["architect done", "auditor done", "curator done"]
    jkz("approve", issue="1")
    crew.run("1")

    roles = "architect auditor curator builder doctor judge inspector doctor judge inspector sentinel lens"
    assert crew.turns() == [f"{role} done" for role in roles.split()]
    status = jkz.status("1")
    assert (status["phase"], status["waits_for"], status["warnings"]) == ("qa", "approve", [])
    assert [file["path"] for file in status["change"]["files"]] == ["doctor-1.txt"]
    assert crew.git("log", "--format=%s", "main..jkz/1").splitlines()[-1] == "--amend $(touch owned)"
    assert set(crew.git("log", "--format=", "--name-only", "main..jkz/1").split()) == {"doctor-1.txt", "export.py"}
    assert not any(Path(start["start"]).exists() for start in crew.notes())
    plan, review = crew.notes("brief")
    assert title in plan["brief"]
    assert ["Mind the migrations." in each["brief"] for each in (plan, review)] == [False, True]
    assert {".env.test", "generated.txt", "doctor-1.txt"} <= set(review["files"])
    assert crew.git("status", "--short", "--branch").split("\n") == ["## main", " M export.py", "?? .env.test"]
    assert not list(crew.root.parent.rglob("owned"))
    verdicts = [event for event in jkz("log", issue="1", limit=200)["events"] if event["kind"] == "verdict"]
    assert {(event["identity"], event["model"]) for event in verdicts} == {("job", "stand-in")}

    cost, metrics = jkz("cost", issue="1"), jkz("get_metrics")
    assert cost == metrics["cost"]
    assert cost["total"] == {
        "jobs": 12,
        "tokens": 70,
        "dollars": 0.25,
        "jobs_without_tokens": 11,
        "jobs_without_dollars": 11,
    }
    assert (cost["by_role"]["judge"]["tokens"], metrics["by_role"]["architect"]["tokens"]) == (None, 70)
    shown = " ".join(jkz.run("cost").stdout.split())
    assert "judge 2 unknown unknown" in shown
    assert "Tokens: at least 70. Dollars: at least 0.25." in shown

    jkz("approve", issue="1")
    assert "jkz merge 1" in crew.run()
    jkz("complete", issue="1")
    crew.run()
    assert not crew.job_folders()
    assert crew.git("rev-parse", "jkz/1") == status["change"]["commit"]


@only("sqlite")
@slow
def test_a_job_can_read_give_its_own_part_and_block_and_nothing_else(crew):
    refused = [
        "approve 1 --yes",
        "set-agent 1 judge --verdict pass --evidence fine",
        "set-agent 2 builder --report Done",
        "set-agent * builder --session me",
        "set-agent 1 builder --report Done --round 1",
        "transition-phase 1 reviewing",
        "transition-phase 2 blocked --reason Why",
        "trust --yes",
        "run",
        "merge 1 --yes",
        "token create mine --scope admin",
    ]
    tries = f"note(codes=[jkz(*line.split())['error']['code'] for line in {refused}], env=dict(os.environ))"
    block = "jkz('transition-phase', '1', 'blocked', '--reason', jkz('get-status', '2')['issues'][0]['title'])"
    crew.plays(builder=[f"{tries}; print(os.environ['MODEL_API_KEY']); {block}"])
    crew.hire(env=["MODEL_API_KEY"])
    crew.add(), crew.add("Which format?")
    hidden = dict.fromkeys(["GH_TOKEN", "GITHUB_PERSONAL_ACCESS_TOKEN", "JKZ_SESSION", "CLAUDE_PROJECT_DIR"], "x")
    hidden |= dict.fromkeys(["JKZ_FORGE_TOKEN", "ITS_COPY"], "the-forge-token")
    said = crew.run("1", status=1, env=hidden | {"MODEL_API_KEY": "a-key-of-the-models"})

    assert "is blocked: Which format?" in said
    (seen,) = crew.notes("codes")
    assert seen["codes"] == ["forbidden"] * len(refused)
    assert not seen["env"].keys() & hidden.keys()
    assert int(seen["env"]["JKZ_PORT"]) > 1024
    assert (crew.turns(), crew.output(crew.jobs()[0])) == (["builder done"], "***")
    assert crew.jkz.status("2")["phase"] == "ready"
    crew.jkz("unblock", issue="1")
    late = crew.jkz.run("set-agent", "1", "builder", env={"JKZ_JOB": seen["env"]["JKZ_JOB"]})
    assert "has ended" in late.stderr
    blocked = next(event for event in crew.jkz("log", issue="1")["events"] if event.get("to") == "blocked")
    assert (blocked["agent"], blocked["identity"], blocked["caller"]) == ("job 1", "job", "stand-in")


@only("sqlite")
def test_every_way_to_read_works_inside_a_job(crew):
    lines = [
        *("get-status", "get-deliberation-state 1", "diff 1", "brief 1", "status", "log", "jobs", "cost", "query-env"),
        *("get-metrics", "health-report", "librarian-query rows", "list-automations", "verify main"),
    ]
    reads = f"note(said={{line: subprocess.getoutput('jkz ' + line) for line in {lines}}})"
    crew.plays(judge=[f"write('jkz.toml', 'not = toml = at all'); {reads}; succeed()"])
    crew.add()
    crew.run()
    said = crew.notes("said")[0]["said"]
    assert [line for line in lines if "Error" in said[line] or not said[line]] == []
    assert "builder-1.txt" in said["diff 1"]
    assert "thrown away afterwards" in said["brief 1"]


@only("sqlite")
@pytest.mark.slow
def test_an_agent_with_no_result_is_tried_once_more_and_then_its_issue_is_blocked(crew):
    crew.hire(tables=stand_in(crew.stage, "hasty", timeout="2s") + '[roles.architect]\nagent = "hasty"\n')
    endless = (
        "while True: sys.stdout.buffer.write(b'{\"tokens\": \\xff\\0\\x1b[2J' * 999); __import__('time').sleep(0.001)"
    )
    crew.plays(
        {
            "1 builder": ["print('All done!')", "print('{\"tokens\": 1e999}'); sys.exit('Out of ideas')"],
            "2 builder": ["write('half.txt', 'done'); sys.exit(3)"],
            "3 architect": [endless] * 2,
        }
    )
    crew.add(), crew.add(), crew.add(route="standard")
    crew.jkz.move("ready", "A..B", route="quick")
    said = crew.run("--jobs", "3", status=1)

    assert "\x1b" not in said
    assert crew.turns("1") == ["builder failed"] * 2
    assert "Out of ideas\nIt exited with 1" in crew.jkz.status("1")["reason"]
    assert crew.turns("2") == ["builder failed", "builder done", "judge done"]
    assert "half.txt" in crew.git("ls-tree", "--name-only", "jkz/2")
    assert crew.turns("3") == ["architect timeout"] * 2
    assert crew.output(crew.jobs("3")[0]).endswith("time limit of 2 s.")
    assert "cannot name a git branch" in crew.jkz.status("A..B")["reason"]
    crew.jkz("unblock", issue="1")
    assert "Issue 3" in crew.run()  # It is listed, and was blocked before this run.
    assert crew.waits_for("1") == "approve"


@only("sqlite")
@slow
def test_a_limit_a_missing_sign_in_and_the_budget_block_nothing(crew):
    limited = "print('{\"retry_after\": 1}'); sys.exit(75)"
    paid = "succeed(); print('{\"dollars\": 0.6}')"
    crew.plays(builder=[limited, limited, "sys.exit(77)", paid])
    crew.add(), crew.add()
    said = crew.run("1", status=1)
    assert "waits for stand-in, which rests until" in said
    assert "The agent stand-in is not signed in" in said

    said = crew.run("--budget", "0.5", "--watch")
    assert "needs the judge, and the budget is spent" in said
    assert crew.turns() == ["builder limited", "builder limited", "builder stopped", "builder done"]
    assert [crew.jkz.status(key)["phase"] for key in "12"] == ["reviewing", "ready"]


@only("sqlite")
def test_what_keeps_a_run_from_starting_is_named(crew):
    def refusal(code, toml, **arguments):
        crew.write_policy(toml)
        if code != "invalid_arguments" or arguments:
            crew.jkz("trust")
        return crew.jkz.refused(code, "trust" if code == "invalid_arguments" and not arguments else "run", **arguments)

    crew.add()
    mine, default = '[agents.mine]\nrun = ["./my-agent"]\n', '[roles.default]\nagent = "mine"\n'
    for toml, cause in {
        mine + '[roles.default]\nagent = "mime"': "`roles.default.agent` is not a declared agent. Did you mean `mine`?",
        mine + '[roles.Judge]\nagent = "mine"': "`roles.Judge` is not a role. Did you mean `judge`?",
        '[agents.a]\nprogram = "Claude"': "Did you mean `claude`?",
        '[agents.a]\nmodel = "opus"': "needs exactly one of `program`, `acp` and `run`",
        mine + 'program = "codex"': "needs exactly one of `program`, `acp` and `run`",
        mine + 'model = "--yolo"': "must be a model's name",
        mine + "timeout = 30": 'such as "60s"',
        mine + "args = [1]": "must be a list of texts",
    }.items():
        assert cause in refusal("invalid_arguments", toml)
    assert "gives no role an agent" in refusal("disabled", mine)
    crew.write_policy(mine + default)
    assert "Read it, and run `jkz trust`" in crew.jkz.refused("disabled", "run")
    assert "my-agent is missing" in refusal("agent_unavailable", mine + default)
    same = f"distinct_models = true\n{stand_in(crew.stage, 'mine')}{default}"
    assert "The architect and the auditor are both mine" in refusal("disabled", same)
    assert "from 1 to 64" in refusal("invalid_arguments", mine + default, jobs=0)
    assert "no issue 9" in refusal("not_found", mine + default, issues=["9"])

    (crew.root / "my-agent").write_bytes(b"#!/bin/sh\r\n")
    (crew.root / "my-agent").chmod(0o755)
    refusal("not_found", ("\ufeff" + mine + default).replace("\n", "\r\n"), issues=["9"])
    assert "ends in CRLF" in crew.run(status=1)
    assert crew.jkz.status("1")["phase"] == "building"


@only("sqlite")
@slow
def test_a_watching_run_shows_its_table_and_ends_the_jobs_of_issues_that_are_called_off(crew, line):
    port = line.getsockname()[1]
    crew.plays(builder=[f"write('half.txt', ''); print('Reading export.py'); serve({port}); hold({port})"])
    with processes.Terminal([*JKZ, "run", "--watch"], cwd=crew.root) as terminal:
        terminal.expect("No issue is free")
        for action in ("cancel", "block", "delete", "interrupt"):
            key = crew.add(f"To {action}")
            server, agent = line.accept()[0], line.accept()[0]
            job = crew.jobs(key)[0]
            terminal.expect(f"To {action}  building") if action == "interrupt" else None
            until(lambda: terminal.screen and crew.output(job) == "Reading export.py")  # noqa: B023
            assert crew.jkz("get_status", free=True)["issues"] == []
            if action == "cancel":
                crew.jkz("cancel", issue=key)
            elif action == "block":
                crew.jkz.move("blocked", key, reason="Not now")
            elif action == "delete":
                shutil.rmtree(until(lambda: len(found := crew.job_folders()) == 1 and found[0]))
                until(lambda: terminal.screen and crew.waits_for(key) == "approve")  # noqa: B023
            else:
                terminal.process.terminate()
            assert ends(agent)
            assert ends(server)
        assert terminal.wait() == 130
    assert [crew.turns(key)[0] for key in "1234"] == [
        f"builder {end}" for end in ["stopped", "stopped", "failed", "stopped"]
    ]
    crew.run()
    assert crew.git("diff", "--name-only", "main", "refs/jkz/unfinished/1") == "half.txt"
    assert crew.turns("4") == ["builder stopped", "builder done", "judge done"]


@only("sqlite")
@slow
def test_a_run_goes_by_priority_and_waits_for_holders_dependencies_and_their_code(crew):
    crew.hire(checks=check(name="tests"))
    crew.add("Last", priority=4), crew.add("First", priority=0), crew.add("Later", depends_on=["2"]), crew.add("Held")
    crew.jkz.move("building", "4", session="ann")
    crew.jkz.agent("builder", "4", session="ann")
    assert "is held by the session ann" in crew.run()
    assert [job["issue"] for job in crew.jobs()] == ["2", "2", "1", "1"]

    crew.jkz("approve", issue="2")
    crew.jkz("complete", issue="2")
    assert f"main holds the code of issue 2, which is commit {crew.git('rev-parse', 'jkz/2')[:12]}" in crew.run("3")
    crew.git("merge", "-q", "--squash", "jkz/2")
    crew.git("commit", "-qm", "Squash")
    crew.git("rebase", "-q", "main", "jkz/1")
    crew.git("switch", "-q", "main")
    crew.run()
    assert "builder-2.txt" in crew.git("ls-tree", "--name-only", "jkz/3")
    assert crew.turns("1") == ["builder done", "judge done", "doctor done", "judge done"]
    assert crew.jkz.status("1")["attempts"] == {}


@only("sqlite")
@slow
@pytest.mark.parametrize("program", ["claude", "codex", "gemini"])
def test_a_program_whose_output_makes_no_sense_is_judged_by_the_store_and_its_cost_is_unknown(crew, program):
    """A stand-in under the program's name, as if a later version had another format."""
    kinds = ("result", "assistant", "user", "turn.completed", "turn.failed", "item.started", "tool_use", "error", 7)
    odd = ["Not JSON", "{", "{}", '{"a":' * 2000, *(json.dumps({"type": kind, "usage": []}) for kind in kinds)]
    (crew.stage / "odd").write_text("\n".join(odd))
    (crew.stage / program).write_text(f"#!/bin/sh\ncat {crew.stage}/odd\njkz set-agent 1 architect --report Plan\n")
    (crew.stage / program).chmod(0o755)
    crew.trust(f'agents.it.program = "{program}"\nroles.architect.agent = "it"')
    crew.add(route="standard")
    assert "needs the auditor" in crew.run(env={"PATH": f"{crew.stage}:{processes.child_env()['PATH']}"})
    (job,) = crew.jobs()
    assert (job["status"], job["tokens"], job["dollars"]) == ("done", None, None)
    assert crew.output(job).startswith("Not JSON\n{\n{}\n")


@only("sqlite")
@slow
@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="Windows has no SIGHUP")
def test_closing_the_terminal_hands_the_job_back_at_once(crew, line):
    crew.plays(builder=[f"hold({line.getsockname()[1]})"])
    crew.add()
    with crew.running() as run:
        agent = line.accept()[0]
        run.process.send_signal(signal.SIGHUP)
        run.wait()
        assert ends(agent)
    assert crew.turns() == ["builder stopped"]
    assert "`jkz run` goes on from here" in run.log


@only("sqlite")
@slow
def test_an_epic_and_an_issue_with_a_cancelled_dependency_are_left_to_a_person(crew):
    crew.add(), crew.add("Dropped")
    crew.add("All exports", depends_on=["1"], labels=["Epic"]), crew.add(depends_on=["2"])
    crew.jkz("cancel", issue="2")
    assert "No issue was taken" in crew.run("--budget", "0")
    crew.run()
    crew.jkz("approve", issue="1")
    assert "you: merge" in crew.jkz.run("get-status").stdout
    crew.jkz("merge", issues=["1"])
    assert "is an epic whose parts are done.\n  jkz complete 3" in crew.run()
    assert "depends on 2, which is cancelled" in crew.run("4")
    assert (crew.turns("3"), crew.jkz("complete", issue="3")["phase"]) == ([], "completed")
