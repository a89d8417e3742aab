"""The store as a cache of one check's runs."""

import json
from dataclasses import dataclass

from jkz.checks.results import Results
from jkz.checks.running import Result
from jkz.config.policy import Check, Policy
from jkz.issues import checks
from jkz.store import Store, check_runs


@dataclass
class StoredRuns:
    """With `is_repeat`, as for a flaky check, earlier runs are replaced and not read."""

    store: Store
    policy: Policy
    check: Check
    is_repeat: bool = False

    def get(self, tree: str) -> Result | None:
        if self.is_repeat:
            return None
        with self.store.read() as tx:
            body = check_runs.find(tx, checks.key_of(self.policy, self.check, tree))
        if body is None:
            return None
        fields = json.loads(body)
        if fields["tests"] is not None:
            fields["tests"] = Results(fields["tests"])
        return Result(**fields)

    def put(self, tree: str, result: Result) -> None:
        fields = result._asdict() | {"tests": result.tests and result.tests.statuses}
        with self.store.write() as tx:
            check_runs.keep(tx, checks.key_of(self.policy, self.check, tree), json.dumps(fields))
