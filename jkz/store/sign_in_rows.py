"""The dashboard's sign-ins. Each ties the digest of a cookie's secret to the digest of a token."""

from jkz.store.transaction import Record, Transaction


def add(tx: Transaction, digest: str, token: str, until: int) -> None:
    tx.insert("sign_in", {"digest": digest, "token": token, "until": until})


def find(tx: Transaction, digest: str) -> Record | None:
    return tx.row("SELECT token, until FROM sign_in WHERE digest = ?", digest)


def remove(tx: Transaction, digest: str) -> None:
    tx.run("DELETE FROM sign_in WHERE digest = ?", digest)


def remove_expired(tx: Transaction, now: int) -> None:
    tx.run("DELETE FROM sign_in WHERE until <= ?", now)
