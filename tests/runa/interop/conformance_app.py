"""What the conformance suite calls by name, served with a token added to each request."""

import io
import socket
import sys
import time
import wave
from base64 import b64decode
from dataclasses import dataclass
from datetime import UTC, datetime
from types import SimpleNamespace

import uvicorn

from runa import App, CommandError, Context, File, Token, command

PIXEL = b64decode("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==")
SECRET = "conformance"


@command(scope="read")
def test_simple_text() -> str:
    """Return text."""
    return "Plain text."


@command(scope="read")
def test_image_content() -> File:
    """Return an image."""
    return File("pixel.png", PIXEL)


@command(scope="read")
def test_audio_content() -> File:
    """Return a sound."""
    data = io.BytesIO()
    with wave.open(data, "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", ""))
        sound.writeframes(b"\x80" * 80)
    return File("silence.wav", data.getvalue(), "audio/wav")


@command(scope="read")
def test_embedded_resource() -> File:
    """Return a file."""
    return File("note.txt", b"A note.")


@command(scope="read")
def test_multiple_content_types() -> list[File | str]:
    """Return text, an image and a file."""
    return ["Three parts:", File("pixel.png", PIXEL), File("data.json", b"{}")]


@command(scope="read")
def test_error_handling() -> str:
    """Fail."""
    raise CommandError("It failed on purpose.")


@command(scope="read")
def test_tool_with_progress(ctx: Context) -> str:
    """Report progress three times."""
    for done in (0, 50, 100):
        ctx.progress(done, 100)
        time.sleep(0.05)
    return "Done."


@command(scope="read")
def test_tool_with_logging(ctx: Context) -> str:
    """Send three log messages."""
    for step in ("begun", "halfway", "ended"):
        ctx.log(step)
        time.sleep(0.05)
    return "Logged."


@command(scope="read")
def test_logging_tool(ctx: Context) -> str:
    """Log for a client that has not asked, and must get nothing."""
    ctx.log("Unasked.")
    return "Logged."


@command(scope="read", prompt=True)
def test_simple_prompt() -> str:
    """A prompt of plain text."""
    return "Say something."


@command(scope="read", prompt=True)
def test_prompt_with_arguments(arg1: str, arg2: str) -> str:
    """A prompt with two arguments."""
    return f"Compare {arg1} with {arg2}."


@command(scope="read", prompt=True)
def test_prompt_with_embedded_resource(resourceUri: str) -> list[File | str]:
    """A prompt with a file."""
    return [File(resourceUri, b"A note.", "text/plain"), "Read this."]


@command(scope="read", prompt=True)
def test_prompt_with_image() -> list[File | str]:
    """A prompt with an image."""
    return [File("pixel.png", PIXEL), "Describe this."]


@command(scope="read", uri="test://static-text")
def static_text() -> str:
    """A resource of text."""
    return "Plain text."


@command(scope="read", uri="test://static-binary", mime_type="image/png")
def static_binary() -> bytes:
    """A resource of bytes."""
    return PIXEL


@command(scope="read", uri="test://template/{id}/data")
def template(id: str) -> dict[str, str]:
    """A resource template."""
    return {"id": id}


@dataclass
class UserName:
    name: str


@dataclass
class Taste:
    color: str


@dataclass
class Confirm:
    ok: bool


@dataclass
class UserContext:
    context: str


def asking(name, *forms, **options):
    @command(name, scope="write", **options)
    def ask(ctx: Context) -> str:
        """Ask the person first."""
        return f"Got {[ctx.ask(form, 'Please fill this in.') for form in forms]}."

    return ask


ASKING = [
    asking("test_streaming_elicitation", UserName),
    asking("test_missing_capability", UserName),
    asking("test_input_required_result_elicitation", UserName),
    asking("test_input_required_result_request_state", Confirm),
    asking("test_input_required_result_tampered_state", Confirm),
    asking("test_input_required_result_multi_round", UserName, Taste),
    asking("test_input_required_result_prompt", UserContext, prompt=True),
]


def note(call, proceed):
    print(f"ran {call.tool}", file=sys.stderr)
    return proceed()


token = Token("suite", "admin", Token.digest_of(SECRET), datetime.now(UTC))
tokens = SimpleNamespace(find={token.digest: token}.get)
app = App("conformance", version="1.0.0", commands=[sys.modules[__name__], *ASKING], middleware=[note], tokens=tokens)


def with_token(server):
    """The suite cannot send one, and no switch turns authentication off."""

    async def forward(scope, receive, send):
        if scope["type"] == "http":
            scope = scope | {"headers": [*scope["headers"], (b"authorization", f"Bearer {SECRET}".encode())]}
        await server(scope, receive, send)

    return forward


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    config = uvicorn.Config(with_token(app.asgi()), lifespan="on", log_level="warning")
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", file=sys.stderr)
    uvicorn.Server(config).run([listener])
