"""Commands for the defaults that must do no harm, for files and for a model's flags. Some are an adopted program's."""

import asyncio
import base64
import enum
import json
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, urlencode

import click
import typer
from pydantic import AfterValidator, BaseModel, Field, FilePath, Json, SecretStr

from runa import App, File, Param, command


@command(scope="write")
def purge(customer: int | None = None, folder: Path | None = None, tags: list[str] | None = None) -> str:
    return f"{customer} {folder} {tags}"


@command(scope="read")
def count(customer: int | None = None, tags: list[int] | None = None) -> str:
    return f"{customer} {tags}"


@command(scope="write")
def retain(days: int | None = 30, pages: int = 2) -> str:
    return f"{days} {pages}"


class Job(BaseModel):
    sources: list[FilePath] = []
    sizes: dict[Path, int] = {}
    made: Annotated[str, AfterValidator(lambda text: Path(text))] | None = None
    log: Path = Path("/var/log/job")


@command(scope="read")
def preview(path: Path) -> str:
    return path.read_text()


@command(scope="read")
def batch(job: Job) -> str:
    return " ".join(path.read_text() for path in [*job.sources, *job.sizes, *filter(None, [job.made])])


class Letter(BaseModel):
    scan: File


@command(scope="write")
def upload(file: File, *, more: list[File] | None = None, letter: Letter | None = None) -> str:
    files = [file, *(more or []), *([letter.scan] if letter else [])]
    return "; ".join(f"{each.name} {each.media_type} {each.data[:20]} {len(each.data)}" for each in files)


@command(scope="read")
def fetch(key: SecretStr) -> str:
    secret = key.get_secret_value()
    basic = base64.b64encode(f"ada:{secret}".encode()).decode()
    raise OSError(f"/a?{urlencode({'q': secret})} /b?q={quote(secret)} {json.dumps({'q': secret})} Basic {basic}")


def transaction() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect("rows.db")) as db, db:
        db.execute("create table if not exists rows (name)")
        yield db


@command(scope="write")
def spoil(db: sqlite3.Connection) -> int:
    db.execute("insert into rows values ('spoilt')")
    return "one"


@command(scope="write")
async def insert(db: sqlite3.Connection) -> str:
    async def write():
        db.execute("insert into rows values ('sound')")

    await asyncio.gather(write())
    return " ".join(name for (name,) in db.execute("select distinct name from rows"))


class Event(BaseModel):
    numbers: Json[list[int]]


@command(scope="read", exit_code=lambda event: event.numbers[0])
def echo(event: Event) -> Event:
    return event


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


@command(scope="read")
def rank(level: Level) -> str:
    return level.name


@command(scope="read", uri="shelf://{room}{?tags}")
def shelf(room: str, tags: list[str] | None = None) -> str:
    return f"{room} {tags}"


@command(scope="read")
def noisy() -> str:
    script = "import os\nfor _ in range(512): os.write(1, bytes(1024)); os.write(2, bytes(1024))"
    return f"status {subprocess.run([sys.executable, '-c', script]).returncode}"


@dataclass
class Address:
    """Where a customer lives.

    Attributes:
        city: The town.
    """

    city: str = "Oslo"
    lines: list[str] = field(default_factory=list)


class Customer(BaseModel):
    full_name: str = Field(alias="fullName", description="As on the invoice.")
    age: int | None = None
    vip: bool = False
    address: Address | None = None


@command(scope="write")
def enrol(customer: Customer, seats: int) -> str:
    return f"{customer} {seats}"


@command(scope="write")
def move(to: Annotated[Address, Param(flatten=True)] = Address("Bergen", ["Quay 1"])) -> str:  # noqa: B008
    return str(to)


@command(scope="write")
def greet(*, customer: Annotated[Customer, Param(flatten=True)]) -> str:
    return customer.full_name


program = typer.Typer()


def make_sure(skip):
    if not skip:
        typer.confirm("Really?", abort=True)


@program.command()
def drop(force: bool = False):
    make_sure(force)
    print("dropped")


@program.command()
def build(force: bool = False):
    print(f"built {force}")


@program.command()
def report(status: int):
    typer.echo("db.internal is slow", err=True)
    print("reported")
    raise typer.Exit(status)


@program.command()
def leave(status: int):
    print("leaving")
    raise click.exceptions.Exit(status)


@program.command()
def show(path: Path, level: Level = Level.LOW):
    print(path.read_text(), level.name)


app = App.from_typer(program, "careful", per_call={sqlite3.Connection: transaction})

if __name__ == "__main__":
    app.run()
