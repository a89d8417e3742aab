"""FastMCP's code mode, in its real sandbox. It needs FastMCP's extra `code-mode`."""

from tests.processes import text_of
from tests.runa.conftest import APPS, Program


def test_code_reaches_only_what_its_token_may_use(tmp_path):
    program = Program(APPS / "gateways.py", tmp_path)
    with program.http(env={"GATEWAY": "code"}) as server:
        reader, writer = (server.client(program.token(scope)) for scope in ("read", "write"))

        def execute(client, tool):
            return text_of(client.call("execute", {"code": f"return await call_tool('{tool}', {{}})"}))

        assert set(reader.tools()) == {"search", "get_schema", "execute"}
        found = text_of(reader.call("search", {"query": "books"}))
        assert [name in found for name in ("look", "burn", "shred")] == [True, False, False]
        assert execute(reader, "look") == "looked as read"
        assert execute(writer, "burn") == "burnt"
        assert "burnt" not in execute(reader, "burn")
        assert "shredded" not in execute(writer, "shred")
