"""One repository takes one store. The store that has it is named in the description of a label there."""

import re
import secrets

from jkz.config.forge import Forge
from jkz.config.workspace import Workspace
from jkz.forge.api import Api
from jkz.forge.client import ForgeError, Halt
from jkz.forge.passes import Confirm, Pass
from jkz.issues import links
from jkz.store import Transaction, forge_rows
from jkz.text.digests import digest
from runa import CommandError

NOTE = "store"
LABEL_CHARACTERS = 50  # the most that GitHub takes
HINT = (
    "Share that store, through JKZ_DATABASE_URL or a server. "
    "Or stop it, and run `jkz sync --take-over` here: its work in progress then starts again."
)


class AnotherStore(Halt):
    """Another store works on the repository's issues. `sign` is the phase label that shows it, if no claim does."""

    def __init__(self, forge: Forge, sign: str | None = None) -> None:
        if sign:
            evidence = f"An issue there has the label {sign}."
        else:
            evidence = f"The label {label_name(forge)} there names it."
        super().__init__(f"Another jkz store works on {forge.repo}, so this one stops. {evidence}", HINT)
        self.sign = sign


def label_name(forge: Forge) -> str:
    """The projects of a monorepo take different issues, so each may have a store of its own."""
    label = forge.label.lower()
    name = "jkz:store" if label == "jkz" else f"jkz:store:{label}"
    if len(name) <= LABEL_CHARACTERS:
        return name
    return f"jkz:store:{digest(label)[:12]}"


def check(api: Api, own_id: str | None) -> bool:
    """Whether this store has the claim. It raises AnotherStore if another has."""
    label = api.label(label_name(api.forge))
    holder = re.search(r"store (\w{16})\b", label.description) if label else None
    if holder and holder[1] != own_id:
        raise AnotherStore(api.forge)
    return holder is not None


def hold(run: Pass, *, phase_label: str | None = None) -> None:
    """Make sure of the claim, before a pass first changes anything.

    `phase_label` was found on an issue that is new here. A store of jkz 0.1 makes no claim, and leaves only those.
    """
    if run.has_claim:
        return
    with run.workspace.store.read() as tx:
        own_id = forge_rows.recall(tx, NOTE).get("id")
        is_new = not forge_rows.count_links(tx)
    try:
        if not check(run.api, own_id):
            if phase_label and is_new:
                raise AnotherStore(run.forge, phase_label)
            _write(run, own_id)
    except ForgeError as error:
        raise Halt(error.message, error.hint) from None
    _won(run)


def take_over(run: Pass, confirm: Confirm | None) -> None:
    with run.workspace.store.read() as tx:
        own_id = forge_rows.recall(tx, NOTE).get("id")
    if confirm and not run.is_dry:
        confirm(f"Take {run.forge.repo} over? Any other store then stops, and this one does not have its work.")
    try:
        _write(run, own_id)
    except ForgeError as error:
        raise Halt(error.message, error.hint) from None
    _won(run)


def _write(run: Pass, own_id: str | None) -> None:
    name = label_name(run.forge)
    if not run.is_dry:
        own_id = own_id or secrets.token_hex(8)
        run.write(lambda inspection: forge_rows.remember(inspection.tx, NOTE, {"id": own_id}))
        description = f"The jkz store {own_id} works on this repository."
        if label := run.api.label(name):
            run.api.describe_label(label, description)
        else:
            run.api.add_label(name, description)
        check(run.api, own_id)  # Another store may have made its own at the same moment.
    run.say(None, f"Named this store in the label {name}, so that no other works on the same issues.")


def _won(run: Pass) -> None:
    run.has_claim = True
    with run.workspace.store.read() as tx:
        had_lost = forge_rows.recall(tx, links.OTHER_STORE)
    if had_lost:
        run.write(lambda inspection: forge_rows.remember(inspection.tx, links.OTHER_STORE, {}))


def note_loss(tx: Transaction, halt: AnotherStore) -> None:
    forge_rows.remember(tx, links.OTHER_STORE, {"message": halt.message, "hint": halt.hint, "sign": halt.sign})


def check_not_lost(workspace: Workspace) -> None:
    """It goes by what the last pass found."""
    with workspace.store.read() as tx:
        lost = forge_rows.recall(tx, links.OTHER_STORE)
    if lost:
        raise CommandError(lost["message"], code="disabled", hint=lost["hint"])
