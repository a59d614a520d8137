import sys

import anyio
from mcp import Client
from mcp.client.oauth import BrowserAuth


async def show(url):
    print(url, flush=True)


async def main():
    async with Client(sys.argv[1], auth=BrowserAuth("Test client", open_url=show)) as client:
        print(*(tool.name for tool in (await client.list_tools()).tools), flush=True)


anyio.run(main)
