"""A made-up shop in the middle of a working day, to look at. No agent runs: the work and its costs are scripted."""

import itertools
import random
from types import SimpleNamespace
from unittest import mock

from jkz import clock
from jkz.issues import links, records
from jkz.jobs import leases
from jkz.runner import turns
from tests.jkz.driver import DAY, HOUR, MINUTE, PASSING
from tests.jkz.shop import TEST, check

THINGS = {
    "billing": ["invoices", "refunds", "credit notes", "payouts", "tax reports"],
    "checkout": ["carts", "gift cards", "coupons", "saved addresses"],
    "api": ["webhooks", "API keys", "order events"],
    "catalogue": ["products", "price lists", "stock levels", "reviews"],
    "shipping": ["parcels", "returns", "delivery slots", "customs forms"],
}
WISHES = {
    "feature": ["Export {} as CSV", "Search {} by customer", "Import {} in bulk", "Keep a history of {}"],
    "bug": ["Fix the time zone of {}", "Stop {} from being saved twice", "Long lists of {} time out"],
    "refactor": ["Move {} to the job queue", "Page {} by cursor", "Give {} a module of their own"],
    "chore": ["Archive {} after two years", "Index {} by date", "Document {}", "Add metrics for {}", "Log failed {}"],
}
PLAN = """## Approach

Stream the rows from a server-side cursor, so that memory stays flat. **No change to the schema.**

1. Add `rows()` to shop/export/__init__.py, and give up after 2*60*1000 ms.
2. Write each batch to build/*/cache/* before it is sent.
3. Quote fields as RFC 4180 says, and test commas, quotes and line breaks.

| Case | Rows | Peak memory | Time | What the customer sees |
|---|--:|--:|--:|---|
| Today | 1,250,000 | 2,400 MB | 310 s | The request times out, and the export has to be asked for by mail |
| Streamed | 1,250,000 | 38 MB | 42 s | The download starts at once |

## Risks

- A slow client holds a connection for the whole download.
- Spreadsheets run a field that starts with `=`, so such fields get a leading quote.

```sql
SELECT id, total FROM orders WHERE placed_at >= $1 ORDER BY id
```
"""
EXPORT = '''import csv


def rows():
    return 2


def write(orders, file):
    """Stream the orders, a batch at a time."""
    out = csv.writer(file)
    for order in orders.batches(size=500):
        out.writerow([order.id, order.total, %s])
'''
ROUTE = """[roles.security]
instructions = "Look for leaks."
[routes.careful]
planning = []
reviewing = ["judge", "security"]
"""
OUTPUT = "Reading shop/export.py\nReading tests/test_export.py\nRunning pytest -q\n" + "." * 40 + "\n40 passed\n"
# How far issues have come, with their share. One that `waits` has passed its round.
STAGES = {
    ("completed", False): 150, ("ready", False): 84, ("planning", False): 8, ("planning", True): 4,
    ("building", False): 12, ("reviewing", False): 8, ("fixing", False): 5, ("qa", False): 6, ("qa", True): 3,
    ("approved", False): 3, ("blocked", False): 3, ("cancelled", False): 6,
}  # fmt: skip


class Busy:
    """`issues` is about how many to make. Of the last few, `gate` and `fixing` have real commits."""

    def __init__(self, shop, issues):
        self.shop = shop
        self.jkz = shop.jkz
        self.chance = random.Random(1)
        wishes = [(kind, wish) for kind, each in WISHES.items() for wish in each]
        things = [(label, thing) for label, each in THINGS.items() for thing in each]
        self.wishes = self.chance.sample(list(itertools.product(wishes, things)), len(wishes) * len(things))
        stages = [stage for stage, share in STAGES.items() for _ in range(max(1, share * issues // 300))]
        today = clock.now()
        with mock.patch.object(clock, "now", lambda: self.now):
            for number, (phase, waits) in enumerate(stages):
                age = 28 * DAY * (1 - number / len(stages) * 1.9) if phase == "completed" else 0
                self.now = today - int(max(age, 0)) - self.chance.randint(4 * HOUR, 30 * HOUR)
                key = self._work(self._add(number), phase, waits)
                if not waits and phase in (*PASSING, "fixing") and number % 3 == 0:
                    self.now = today - self.chance.randint(MINUTE, 9 * MINUTE)
                    self._start(key, "doctor" if phase == "fixing" else PASSING[phase][0])
        self._with_commits(shop)
        self._with_a_split(shop)

    def _add(self, number):
        (kind, wish), (label, thing) = self.wishes.pop()
        return self.jkz(
            "add",
            title=wish.format(thing),
            description=f"Support is asked about {thing} every week.\n\nDone when a test covers 100,000 {thing}.",
            issue_type=kind,
            priority=self.chance.choices(range(5), [1, 4, 14, 4, 1])[0],
            labels=[label, *["customer"] * (number % 5 == 0)],
        )["issue"]

    def _work(self, key, goal, waits):
        if goal == "ready":
            if int(key) % 6 == 0:
                self.jkz("edit", issue=key, depends_on=[str(int(key) - 1)])
            return key
        self.jkz.move("planning", key)
        if goal == "blocked":
            self.jkz.move("blocked", key, reason="Finance keeps two ledgers that disagree. Which one is the truth?")
        elif goal == "cancelled":
            self.jkz("cancel", issue=key, reason="No longer wanted.")
        for phase, following in itertools.pairwise([*PASSING, "approved"]):
            if goal in ("blocked", "cancelled") or (goal == phase and not waits):
                return key
            if phase == "reviewing" and (goal == "fixing" or self.chance.random() < 0.2):
                self._do(key, "judge", verdict="fail", findings=[{"summary": "The last batch is dropped."}])
                self._do(key, "inspector")
                self.jkz.move("fixing", key)
                if goal == "fixing":
                    return key
                self._do(key, "doctor", report="The last batch is flushed.")
                self.jkz.move("reviewing", key)
            for role in PASSING[phase]:
                self._do(key, role)
            if goal == phase:
                return key
            self.now += self.chance.randint(MINUTE, 15 * MINUTE)
            self.jkz("approve", issue=key) if following in ("building", "approved") else self.jkz.move(following, key)
        if goal == "completed":
            self.jkz("complete", issue=key)
        return key

    def _start(self, key, role):
        agent = ("claude", "opus") if role in ("architect", "builder", "doctor") else ("codex", "gpt")
        with self.jkz.workspace.store.read() as tx:
            issue = records.load(tx, key)
        program = SimpleNamespace(name=agent[0], model_name=agent[1])
        (turn,) = turns.take_all(self.jkz.workspace, issue, [(role, program)])
        with self.jkz.workspace.store.write() as tx:
            tx.update("job", "id", turn.lease.job, {"output": OUTPUT, "lease": 2 * HOUR})
        return turn

    def _do(self, key, role, **said):
        turn, seconds = self._start(key, role), self.chance.randint(40, 10 * MINUTE)
        self.now += seconds
        usual = {"architect": {"report": PLAN}, "builder": {"report": "The rows are streamed, and tested."}}
        said = said or usual.get(role) or {"verdict": "pass", "evidence": "export.py:2 is covered by the tests."}
        used = {"tokens": seconds * self.chance.randint(300, 900), "model": turn.agent.model_name}
        self.jkz.agent(role, key, session=role, take_over=True, **used, **said)
        with self.jkz.workspace.store.write() as tx:
            leases.update(tx, turn.lease, status="done", seconds=seconds, tokens=used["tokens"], dollars=seconds / 700)
            issue = records.load(tx, key)
            issue.held_by = None
            tx.update("issue", "key", key, records.columns(issue))

    def _with_commits(self, shop):
        shop.trust('protected = [".github/**"]\n' + check() + ROUTE)
        for name, title in {"fixing": "Round totals per line", "gate": "Export orders as CSV"}.items():
            key = self.jkz("add", title=title, description=PLAN, route="quick", priority=1, labels=["billing"])["issue"]
            setattr(self, name, key)
            shop.git("checkout", "-qB", f"jkz/{key}", "main")
            shop.move("building", key)
            shop.commit({"export.py": EXPORT % "order.card", ".github/workflows/ci.yml": "on: push\n"})
            shop.do("builder", key, report="The rows are streamed, 500 at a time.")
            shop.move("reviewing", key)
            self.jkz("check", issue=key)
            found = {"summary": "Card numbers are exported.", "severity": "critical", "location": "export.py:12"}
            shop.do("judge", key, verdict="fail", findings=[found | {"fix_hint": "Keep the last four digits."}])
            shop.move("fixing", key)
        shop.commit({"export.py": EXPORT % "order.card[-4:]", "test.py": TEST + "print('Done')\n"})
        shop.do("doctor", key, report="Mask cards\n\n- judge-3.1: Only the last four digits are written.")
        shop.move("reviewing", key)
        self.jkz("check", issue=key)
        shop.do("judge", key)
        self.building = self.jkz("add", title="Mail the export", route="quick", depends_on=["1"])["issue"]
        self.jkz.move("building", self.building)
        self.job = self._start(self.building, "builder").lease.job
        with self.jkz.workspace.store.write() as tx:
            forge = "https://git.example.com/acme/shop"
            said = {"id": "pr-1", "author": "grace", "text": "Why 500?", "location": "export.py:11", "url": forge}
            links.update(tx, key, remote_issue=links.RemoteIssue(411, f"{forge}/issues/{key}"))
            links.update(tx, key, remote_pull=links.RemotePull(412, f"{forge}/pulls/412", comments=[said]))

    def _with_a_split(self, shop):
        self.split = "PLATFORM-BILLING-1042"
        self.jkz.move("ready", self.split, title="Move billing to its own service", route="careful")
        shop.move("planning", self.split)
        self.jkz("tell", issue=self.split, text="Keep the old API for a year.")
        parts = [
            {
                "title": "Read invoices through an interface",
                "description": "Nothing outside `billing/` reads its tables.",
            },
            {"title": "Serve that interface over HTTP", "after": [1]},
        ]
        shop.do("architect", self.split, report="It is too large for one change.", parts=parts)

    def pages(self):
        """An address of each kind."""
        lists = ["/", "/?label=billing", "/waiting", "/phases/ready", "/search?q=export", "/charts", "/new", "/nowhere"]
        lists.append("/digest?since=7d")
        issues = [f"/issues/{key}" for key in (1, self.gate, self.fixing, self.building, self.split)]
        others = ["/issues/1?round=2", f"/diff/{self.gate}?since=3", f"/edit/{self.gate}", f"/jobs/{self.job}"]
        return [*lists, *issues, *others]
