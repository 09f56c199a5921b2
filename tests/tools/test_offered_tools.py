from hermesish.tools.registry import BUILTIN_TOOLS
from tests.support.server import size_of


def names(request):
    return [tool["function"]["name"] for tool in request.get("tools", ())]


async def test_the_first_request_is_at_most_2000_tokens_with_everything_on(open_agent, server):
    await open_agent(tools={"approval": "sandbox"}).send("Hello")
    assert names(server.sent()[0]) == [tool.name for tool in BUILTIN_TOOLS]
    assert size_of(server.sent()[0]) <= 2000
