"""The policy that a person trusted last."""

from jkz.store.transaction import Record, Transaction


def latest(tx: Transaction) -> Record | None:
    return tx.row("SELECT body, base FROM policy WHERE id = (SELECT MAX(id) FROM policy)")
