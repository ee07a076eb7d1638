"""The dashboard's routes. A page is a function from its context to its template's values."""

import secrets
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qs

import anyio
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from toolsift.catalog.tool import Json
from toolsift.errors import RequestError, StoreError, ToolsiftError
from toolsift.gateway.client import Client
from toolsift.web import activity, overview, review, tools
from toolsift.web.context import Costs, PageContext
from toolsift.web.html import render
from toolsift.wording import FOR_DASHBOARD

_FORM_BYTES = 2**18

Page = Callable[[PageContext], Awaitable[Json]]
Change = Callable[[PageContext, dict[str, list[str]]], Awaitable[None]]
Endpoint = Callable[[Request], Awaitable[Response]]


def pages(client: Client, form_token: str) -> Starlette:
    workspace, costs = client.workspace, Costs()

    async def respond(request: Request, template: str, values: Json, status: int = 200) -> Response:
        around = {
            "form_token": form_token,
            "asked": request.query_params,
            "config": workspace.config,
            "served": client.profile,
            "problem": workspace.problem,
        }
        here = f"{request.url.path}?{request.url.query}"
        waiting = await anyio.to_thread.run_sync(review.how_many, workspace)
        text = await anyio.to_thread.run_sync(render, template, {**around, "here": here, "waiting": waiting, **values})
        return HTMLResponse(text.encode(errors="replace"), status)

    def page(template: str, values: Page) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            return await respond(request, template, await values(PageContext(client, request.query_params, costs)))

        return endpoint

    def change(act: Change) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            form = await _form(request, form_token)
            await act(PageContext(client, request.query_params, costs), form)
            await workspace.reload()
            back = request.query_params.get("back", "")
            return RedirectResponse(back if back.startswith(("/ui/", "/ui?")) else "/ui", 303)

        return endpoint

    async def explain(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return await respond(request, "error", {"message": error.detail}, error.status_code)
        message = error.worded(FOR_DASHBOARD) if isinstance(error, ToolsiftError) else str(error)
        status = 503 if isinstance(error, StoreError) else 400 if isinstance(error, RequestError) else 409
        return await respond(request, "error", {"message": message}, status)

    routes = [
        Route("/ui", page("overview", overview.page)),
        Route("/ui/tools", page("tools", tools.listing)),
        Route("/ui/tool", page("tool", tools.one)),
        Route("/ui/review", page("review", review.page)),
        Route("/ui/activity", page("activity", activity.page)),
        Route("/ui/switch", change(_in_thread(tools.switch)), methods=["POST"]),
        Route("/ui/approve", change(_in_thread(review.approve)), methods=["POST"]),
        Route("/ui/retry", change(overview.try_again), methods=["POST"]),
        Mount("/ui/static", StaticFiles(packages=[("toolsift.web", "static")])),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: explain, ToolsiftError: explain})


def _in_thread(act: Callable[[PageContext, dict[str, list[str]]], None]) -> Change:
    return lambda context, form: anyio.to_thread.run_sync(act, context, form)


async def _form(request: Request, token: str) -> dict[str, list[str]]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _FORM_BYTES:
            raise HTTPException(413, "That form is too large.")
    form = parse_qs(body.decode(errors="replace"))
    if not secrets.compare_digest(form.get("token", [""])[0].encode(), token.encode()):
        raise HTTPException(403, "That form is from an earlier start, or another site. Load the page again.")
    return form
