"""fastmcp's search in front of servers that stay connected, which is its quickest set-up: proxy_fastmcp.py CONFIG."""

import asyncio
import json
import logging
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from fastmcp import FastMCP
from fastmcp.client.transports import StdioTransport
from fastmcp.server.providers.proxy import ProxyClient, ProxyProvider
from fastmcp.server.transforms.search import BM25SearchTransform


async def main(servers):
    logging.disable(logging.WARNING)
    gateway, clients = FastMCP(), {name: ProxyClient(StdioTransport(**entry)) for name, entry in servers.items()}
    async with AsyncExitStack() as stack:
        await asyncio.gather(*map(stack.enter_async_context, clients.values()))
        for name, client in clients.items():
            gateway.add_provider(ProxyProvider(lambda client=client: client), namespace=name)
        gateway.add_transform(BM25SearchTransform())
        await gateway.run_async(show_banner=False)


asyncio.run(main(json.loads(Path(sys.argv[1]).read_text())["mcpServers"]))
