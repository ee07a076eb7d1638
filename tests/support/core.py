"""The core in the test's own process, which is far quicker than starting `toolsift`. Its servers are still real."""

import json
from contextlib import asynccontextmanager

from toolsift.catalog.results import text_of
from toolsift.config.load import load
from toolsift.gateway.client import Client, Request
from toolsift.gateway.workspace import open_workspace
from toolsift.metatools.dispatch import dispatch
from toolsift.startup import open_gateway
from toolsift.store.store import Store


@asynccontextmanager
async def gateway_in(home):
    with Store(home.config.parent) as store:
        async with open_gateway(store) as gateway:
            yield gateway


@asynccontextmanager
async def client_of(gateway, home, folder=None, variables=(), watch=False, **options):
    """A client with a workspace of its own. The config should switch `search.semantic` off."""
    config = load(home.config, folder or home.folder, home.env | dict(variables))
    async with open_workspace(gateway, config, watch=watch) as workspace:
        yield Client(workspace, **options)


async def answer(client, name, /, **arguments):
    """The text of a call to a meta-tool or a tool. A refusal is raised."""
    return text_of(await dispatch(Request(client), name, arguments))


async def value(client, name, /, **arguments):
    return json.loads(await answer(client, name, **arguments))
