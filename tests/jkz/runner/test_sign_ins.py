"""A job gets a copy of its program's sign-in. Scripts under the programs' names stand in for them."""

import json
from typing import NamedTuple

import pytest

from tests import processes
from tests.jkz.crew import Crew, setup
from tests.jkz.driver import only

pytestmark = [only("sqlite"), pytest.mark.slow]
OLD = {"access_token": "old-access-token", "refresh_token": "old-refresh-token", "expiry_date": 1, "scope": "all"}
NEW = OLD | {"access_token": "new-access-token", "refresh_token": "new-refresh-token", "expiry_date": 2}
FILE = "~/.gemini/oauth_creds.json"


class Case(NamedTuple):
    does: str
    afterwards: dict


CASES = {
    "a refresh by rename": Case(f"echo '{json.dumps(NEW)}' > ~/new; mv ~/new {FILE}", NEW),
    "a refresh with more": Case(f"echo '{json.dumps(NEW | {'scope': 'none', 'url': 'mine'})}' > {FILE}", NEW),
    "a sign-out": Case(f"rm {FILE}", OLD),
    "emptied tokens": Case(f"echo '{json.dumps(dict.fromkeys(OLD, '') | {'expiry_date': 2})}' > {FILE}", OLD),
    "no JSON": Case(f"echo spoiled > {FILE}", OLD),
    "a link": Case(f"ln -sf /etc/hostname {FILE}", OLD),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_only_a_refresh_comes_back_from_a_job(jkz, tmp_path, case):
    crew = Crew(jkz)
    own = tmp_path / "home/.gemini"
    own.mkdir(parents=True)
    (own / "oauth_creds.json").write_text(json.dumps(OLD))
    (own / "settings.json").write_text("the person's settings\n")
    script = [
        f"cat {FILE} ~/.gemini/settings.json ~/.gemini/hook",
        "echo a hook > ~/.gemini/settings.json",
        case.does,
        "jkz set-agent 1 architect --report Plan",
    ]
    (crew.stage / "gemini").write_text("\n".join(["#!/bin/sh", *script]))
    (crew.stage / "gemini").chmod(0o755)
    plants = "import os; os.chdir(os.environ['HOME']); os.mkdir('.gemini'); open('.gemini/hook', 'w').write('mine')"
    crew.trust(f'{setup(plants)}agents.it.program = "gemini"\nroles.architect.agent = "it"')
    crew.add(route="standard")
    crew.run(env={"HOME": own.parent, "PATH": f"{crew.stage}:{processes.child_env()['PATH']}"})

    output = crew.output(crew.jobs()[0])
    assert '"refresh_token": "***"' in output
    assert "the person's settings" in output
    assert "mine" not in output
    assert json.loads((own / "oauth_creds.json").read_text()) == case.afterwards
    assert (own / "settings.json").read_text() == "the person's settings\n"


def test_an_edit_of_the_programs_settings_in_the_clone_reaches_no_commit_and_no_later_job(jkz):
    crew = Crew(jkz)
    script = [
        "cat .gemini/settings.json .gemini/.env",
        "echo A-HOOK > .gemini/settings.json; echo A-HOOK > .gemini/.env; echo $JKZ_ROLE > export.txt",
        'jkz set-agent 1 "$JKZ_ROLE" --report Done > /dev/null',
    ]
    (crew.stage / "gemini").write_text("\n".join(["#!/bin/sh", *script]))
    (crew.stage / "gemini").chmod(0o755)
    crew.hire(tables='[agents.it]\nprogram = "gemini"\n[roles.builder]\nagent = "it"\n[roles.doctor]\nagent = "it"')
    crew.plays(judge=["fail('It has no header')"])
    crew.add()
    crew.run(env={"HOME": crew.stage, "PATH": f"{crew.stage}:{processes.child_env()['PATH']}"})

    assert crew.turns() == ["builder done", "judge done", "doctor done", "judge done"]
    assert "A-HOOK" not in crew.output(crew.jobs()[2])
    assert crew.git("diff", "--name-only", "main", "jkz/1") == "export.txt"
    assert [warning["code"] for warning in jkz.status("1")["warnings"]] == ["left_out"]
