"""`request_id`: a write that is sent again gets its first answer, and changes nothing."""

import json
from collections.abc import Callable

from jkz import clock
from jkz.issues.status import Entry
from jkz.store import Transaction, request_rows, to_json
from jkz.text.digests import digest
from runa import CommandError


def once(tx: Transaction, request_id: str | None, arguments: object, write: Callable[[], Entry]) -> Entry:
    """Run a write in one transaction with its record. A refusal is not recorded, so its id can be used again."""
    if request_id is None:
        return write()
    asked = digest(arguments)
    if earlier := request_rows.find(tx, request_id):
        if earlier["digest"] != asked:
            message = f"The request_id {request_id!r} was used for a call with other arguments."
            raise CommandError(message, code="conflict", hint="Give each new call a new id, such as a UUID.")
        answer: Entry = json.loads(earlier["result"])
        return answer
    answer = write()
    request_rows.add(tx, request_id, asked, to_json(answer), clock.now())
    return answer
