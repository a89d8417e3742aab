"""A company's tool of a dozen commands: a transaction for each call, uploads, a model as flags and a long job."""

import csv
import io
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from pydantic import BaseModel, Field

from runa import App, CommandError, Context, File, Param, command

TABLES = """
create table if not exists customers (id integer primary key, name, email, plan);
create table if not exists tickets (id integer primary key, customer, title, state default 'open');
create table if not exists attachments (ticket, name, data, primary key (ticket, name));
"""


@dataclass
class Settings:
    """Where the help desk keeps its data.

    Attributes:
        database: The SQLite file.
        reports: The folder for reports.
    """

    database: Path = Path("helpdesk.db")
    reports: Path = Path()


class Customer(BaseModel):
    name: str = Field(min_length=1, description="As on the invoice.")
    email: str = Field(pattern="@", description="Where answers go.")
    plan: Literal["free", "paid"] = Field("free", description="What they pay for.")


class Ticket(TypedDict):
    id: int
    customer: int
    title: str
    state: str


def transaction(settings: Settings) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(settings.database)) as db:
        db.row_factory = sqlite3.Row
        db.executescript(TABLES)
        with db:
            yield db


def report_folders(settings: Settings) -> list[Path]:
    return [settings.reports]


def row_of(db: sqlite3.Connection, table: Literal["customers", "tickets"], number: int) -> dict:
    row = db.execute(f"select * from {table} where id = ?", [number]).fetchone()
    if row is None:
        raise CommandError(f"There is no number {number} among the {table}.", code="not_found")
    return dict(row)


@command("customer add", scope="write")
def add_customer(db: sqlite3.Connection, customer: Annotated[Customer, Param(flatten=True)]) -> int:
    """Add a customer, and give their number.

    Args:
        customer: All of their details.
    """
    return db.execute("insert into customers values (null, :name, :email, :plan)", customer.model_dump()).lastrowid


@command("customer show", scope="read")
def show_customer(db: sqlite3.Connection, number: int) -> Customer:
    """Show a customer.

    Args:
        number: Their number.
    """
    return Customer(**row_of(db, "customers", number))


@command("customer import", scope="write", timeout=3600)
def import_customers(db: sqlite3.Connection, ctx: Context, sheet: File) -> str:
    """Add every customer of a spreadsheet, or none if it fails or is cancelled.

    Args:
        sheet: CSV with the columns name, email and plan.
    """
    try:
        customers = [Customer(**row) for row in csv.DictReader(io.StringIO(sheet.data.decode("utf-8-sig")))]
    except (ValueError, TypeError):
        raise CommandError(f"{sheet.name} is not CSV in UTF-8 with a valid name and email in each row.") from None
    for done, customer in enumerate(customers, 1):
        if ctx.cancelled:
            break
        add_customer(db, customer)
        ctx.progress(done, len(customers))
    return f"Added {len(customers)} customers."


@command("ticket open", scope="write")
def open_ticket(db: sqlite3.Connection, customer: int, title: str) -> Ticket:
    """Open a ticket.

    Args:
        customer: The customer's number.
        title: What is wrong.
    """
    row_of(db, "customers", customer)
    number = db.execute("insert into tickets (customer, title) values (?, ?)", [customer, title]).lastrowid
    return show_ticket(db, number)


@command("ticket show", scope="read")
def show_ticket(db: sqlite3.Connection, number: int) -> Ticket:
    """Show a ticket.

    Args:
        number: The ticket's number.
    """
    return Ticket(**row_of(db, "tickets", number))


@command("ticket list", scope="read")
def list_tickets(db: sqlite3.Connection, state: Literal["open", "closed"] | None = "open") -> Iterator[Ticket]:
    """List the tickets.

    Args:
        state: Which to list, or null for all.
    """
    for row in db.execute("select * from tickets where state = coalesce(?, state)", [state]):
        yield Ticket(**row)


@command("ticket close", scope="write", idempotent=True)
def close_ticket(db: sqlite3.Connection, number: int) -> Ticket:
    """Close a ticket.

    Args:
        number: The ticket's number.
    """
    db.execute("update tickets set state = 'closed' where id = ?", [number])
    return show_ticket(db, number)


@command("ticket attach", scope="write")
def attach(db: sqlite3.Connection, number: int, *files: File) -> list[str]:
    """Attach files to a ticket.

    Args:
        number: The ticket's number.
        files: Screenshots or logs.
    """
    row_of(db, "tickets", number)
    db.executemany("replace into attachments values (?, ?, ?)", [(number, each.name, each.data) for each in files])
    return [each.name for each in files]


@command("ticket download", scope="read")
def download(db: sqlite3.Connection, number: int, name: str) -> File:
    """Fetch a ticket's attachment.

    Args:
        number: The ticket's number.
        name: The file's name.
    """
    row = db.execute("select data from attachments where ticket = ? and name = ?", [number, name]).fetchone()
    if row is None:
        raise CommandError(f"Ticket {number} has no such file.", code="not_found")
    return File(name, row["data"])


@command(scope="read")
async def stats(db: sqlite3.Connection) -> dict[str, int]:
    """Count the tickets in each state."""
    return dict(db.execute("select state, count(*) from tickets group by state").fetchall())


@command(scope="admin")
def report(db: sqlite3.Connection, to: Path) -> str:
    """Write the open tickets' titles to a new file.

    Args:
        to: The file.
    """
    titles = [f"{ticket['title']}\n" for ticket in list_tickets(db)]
    with to.open("x", encoding="utf-8") as file:
        file.writelines(titles)
    return f"Wrote {len(titles)} lines."


@command(scope="admin", destructive=True, confirm="Delete closed tickets?")
def purge(db: sqlite3.Connection, customer: int | None = None) -> int:
    """Delete closed tickets, and say how many.

    Args:
        customer: Only this customer's.
    """
    closed = "select id from tickets where state = 'closed' and customer = coalesce(?, customer)"
    db.execute(f"delete from attachments where ticket in ({closed})", [customer])
    return db.execute(f"delete from tickets where id in ({closed})", [customer]).rowcount


app = App(
    "helpdesk",
    description="Keep customers and their tickets.",
    groups={"customer": "Add and show customers.", "ticket": "Work on tickets."},
    sections={"Every day": ["ticket", "customer", "stats"]},
    settings=Settings,
    per_call={sqlite3.Connection: transaction},
    roots=report_folders,
)

if __name__ == "__main__":
    app.run()
