from hermesish.tools.registry import BUILTIN_TOOLS
from tests.support.server import size_of


async def test_the_first_request_is_at_most_2000_tokens_with_everything_on(open_agent, server):
    web = {"search": "searxng", "url": server.root}
    agent = open_agent(tools={"approval": "sandbox"}, web=web, model={"vision": True})
    await agent.send("Hello")
    (request,) = server.sent()
    names = [tool["function"]["name"] for tool in request["tools"]]
    assert names == [tool.name for tool in BUILTIN_TOOLS]
    assert size_of(request) <= 2000
