"""`jkz run` with the scripted stand-in, which answers at once: its own time, many jobs at once, and its idle cost."""

import time
from contextlib import closing
from itertools import pairwise
from statistics import median

from tests.benchmarks.measuring import cpu_seconds, show
from tests.jkz.crew import Crew, setup
from tests.jkz.driver import Driver
from tests.jkz.postgres import Postgres
from tests.processes import until

ISSUES, JOBS = 20, 8
IDLE_SECONDS = 65  # It looks at each waiting issue's branch once a minute.
TIMED = "from time import time; note(began=time()); succeed(); note(ended=time())"


def on_both_stores(folder):
    with Postgres() as postgres:
        for store, url in (("SQLite", None), ("PostgreSQL", postgres.new_database())):
            (root := folder / store / "shop").mkdir(parents=True)
            with closing(Driver(root, url)) as jkz:
                jkz("init_project")
                crew = Crew(jkz)
                _one_at_a_time(store, crew)
                _preparations(store, crew)
                _many_at_once(store, crew)
                _idle(store, crew)


def _one_at_a_time(store, crew):
    """The gap holds the folder, the brief, the moves and the check."""
    crew.plays(builder=[TIMED], judge=[TIMED])
    keys = [crew.add() for _ in range(5)]
    start = time.perf_counter()
    crew.run()
    whole = (time.perf_counter() - start) / (2 * len(keys))
    turns = zip(crew.notes("began"), crew.notes("ended"), strict=True)
    gaps = [began["began"] - ended["ended"] for (_, ended), (began, _) in pairwise(turns)]
    detail = f"longest {max(gaps):.2f}; a role takes {whole:.2f} with its agent"
    show(f"{store}: seconds from one agent's end to the next", f"{median(gaps):.2f}", detail)
    for key in keys:
        crew.jkz("cancel", issue=key)


def _preparations(store, crew):
    log = crew.stage / "prepared"
    crew.hire(setup(f"open({str(log)!r}, 'a').write('x')"))
    crew.plays()
    key = crew.add(route="standard")
    for _ in ("plan", "result"):
        crew.run()
        crew.jkz("approve", issue=key)
    show(f"{store}: runs of setup for a standard feature", len(log.read_text()), f"{len(crew.jobs(key))} agents")
    crew.jkz("cancel", issue=key)
    crew.hire()


def _many_at_once(store, crew):
    """With a remote, so that fetches and pushes meet too."""
    crew.add_remote()
    crew.hire('remote = "origin"\n')
    keys, start = [crew.add() for _ in range(ISSUES)], time.perf_counter()
    with crew.running("--jobs", str(JOBS)) as run:
        assert run.wait(900) == 0, run.log
    seconds = time.perf_counter() - start
    assert {crew.waits_for(key) for key in keys} == {"approve"}
    errors = sum(crew.turns(key) != ["builder done", "judge done"] for key in keys) + run.log.count("lock")
    show(f"{store}: errors in {ISSUES} issues at --jobs {JOBS}", errors, f"{seconds:.0f} s")


def _idle(store, crew):
    with crew.running("--watch") as run:
        until(lambda: run.log.count("waits for your approval") == ISSUES)
        before = cpu_seconds(run)
        time.sleep(IDLE_SECONDS)
        share = (cpu_seconds(run) - before) / IDLE_SECONDS
    show(f"{store}: an idle --watch's share of a core", f"{share:.1%}", f"{ISSUES} issues wait at a gate")
