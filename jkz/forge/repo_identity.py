"""Making sure that the policy's address leads to the repository that the store's links belong to."""

from typing import Any

from jkz.forge.api import Api
from jkz.forge.client import Halt
from jkz.forge.passes import Confirm, Pass
from jkz.issues.inspection import Inspection
from jkz.store import forge_rows


class AnotherRepository(Halt):
    """The address leads to a repository that must get no request of this store's."""


def settle(run: Pass, confirm: Confirm | None) -> dict[str, Any]:
    """Where the reading of issues has got to. A renamed repository keeps its links, and only a person drops them."""
    api = run.api
    with run.workspace.store.read() as tx:
        place = forge_rows.recall(tx, "place")
        linked = forge_rows.count_links(tx)
    identity = api.identity()  # An address can come to mean another repository, as after a rename.
    if (place.get("address"), place.get("identity")) == (_address(api), identity):
        return place
    is_another = bool(place) and identity != place["identity"]
    if is_another and linked:
        if run.is_dry or not confirm:
            raise _another(api, place)
        confirm(f"{_another(api, place).message} Unlink its issues ({linked}) for good, and take in the new one's?")
    if identity != place.get("identity"):
        place = {"identity": identity, "since": api.client.time - api.overlap}
    place["address"] = _address(api)

    def record(inspection: Inspection) -> None:
        if is_another:
            forge_rows.unlink_all(inspection.tx)
        forge_rows.remember(inspection.tx, "place", place)

    run.write(record)
    if is_another and linked:
        run.say(None, "This is another repository than before, so no issue is linked to it any more.")
    return place


def has_new_address(run: Pass) -> bool:
    with run.workspace.store.read() as tx:
        return forge_rows.recall(tx, "place").get("address") != _address(run.api)


def check(api: Api, place: dict[str, Any]) -> None:
    """For a request outside a pass."""
    if place and place["address"] != _address(api) and place["identity"] != api.identity():
        raise _another(api, place)


def _address(api: Api) -> str:
    return f"{api.forge.url}/{api.forge.repo}"


def _another(api: Api, place: dict[str, Any]) -> Halt:
    address = _address(api)
    if address == place["address"]:
        message = f"{address} is not the repository that this store was linked to under that name."
    else:
        message = f"{address} is another repository than {place['address']}, which this store is linked to."
    return AnotherRepository(
        message,
        "Correct `repo` or `url` in [forge], and run `jkz trust`. If it is meant, `jkz sync` asks whether to unlink.",
    )
