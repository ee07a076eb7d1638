"""A stdio server for the conformance suite of 2026-07-28, in which a server asks by answering `input_required`."""

import warnings

import mcp_types as types
from conformance_common import (
    PROMPTS,
    TOOLS,
    build_server,
    form,
    prompt,
    prompt_result,
    serve,
    test_simple_prompt,
    test_simple_text,
    text,
    tool,
    tool_result,
)
from mcp import MCPError
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, PromptsListChanged, ToolsListChanged
from mcp.shared.exceptions import MCPDeprecationWarning

warnings.simplefilter("ignore", MCPDeprecationWarning)  # the suite still checks logging

changes = InMemorySubscriptionBus()


def question(field, kind="string"):
    params = {"message": f"Give {field}.", "requestedSchema": form(**{field: {"type": kind}})}
    return {"method": "elicitation/create", "params": params}


SAMPLE = {
    "method": "sampling/createMessage",
    "params": {"messages": [{"role": "user", "content": text("Name a tea.")}], "maxTokens": 20},
}
ROOTS = {"method": "roots/list", "params": {}}


def ask(questions, state=None):
    return types.InputRequiredResult.model_validate({"inputRequests": questions, "requestState": state})


def answered(request, questions, state=None):
    return request.request_state == state and questions.keys() <= (request.input_responses or {}).keys()


def gather(request, questions, state=None, result=tool_result):
    """Ask until every answer has come back, with the state, and then repeat the answers."""
    if not answered(request, questions, state):
        return ask(questions, state)
    answers = [text(request.input_responses[key].model_dump_json(exclude_none=True)) for key in questions]
    return result(*answers, *([text("state-ok")] if state else []))


@tool
async def test_input_required_result_elicitation(context, request):
    """Ask the user."""
    return gather(request, {"user_name": question("name")})


@tool
async def test_streaming_elicitation(context, request):
    """Report progress, then ask the user."""
    await context.session.report_progress(1, 2)
    return gather(request, {"user_name": question("name")})


@tool
async def test_input_required_result_sampling(context, request):
    """Ask the client's model."""
    return gather(request, {"tea": SAMPLE})


@tool
async def test_input_required_result_list_roots(context, request):
    """Ask for the client's roots."""
    return gather(request, {"client_roots": ROOTS})


@tool
async def test_input_required_result_request_state(context, request):
    """Ask, with state that must come back."""
    return gather(request, {"confirm": question("ok", "boolean")}, "asked")


TOOLS["test_input_required_result_tampered_state"] = test_input_required_result_request_state


@tool
async def test_input_required_result_multiple_inputs(context, request):
    """Ask for all three kinds of input at once."""
    return gather(request, {"user_name": question("name"), "tea": SAMPLE, "client_roots": ROOTS}, "asked")


@tool
async def test_input_required_result_multi_round(context, request):
    """Ask twice, one question after the other."""
    first = {"step1": question("name")}
    if request.request_state == "second" or answered(request, first, "first"):
        return gather(request, {"step2": question("color")}, "second")
    return ask(first, "first")


@tool
async def test_input_required_result_capabilities(context, request):
    """Ask for each kind of input that the client has declared."""
    kinds = {"elicitation": question("name"), "sampling": SAMPLE, "roots": ROOTS}
    declared = context.session.client_capabilities
    return gather(request, {kind: asked for kind, asked in kinds.items() if getattr(declared, kind) is not None})


@tool
async def test_missing_capability(context, request):
    """Refuse a client that has not declared sampling."""
    if context.session.client_capabilities.sampling is None:
        needed = {"requiredCapabilities": {"sampling": {}}}
        raise MCPError(types.MISSING_REQUIRED_CLIENT_CAPABILITY, "This tool needs sampling", needed)
    return gather(request, {"tea": SAMPLE})


@tool
async def test_logging_tool(context, request):
    """Log a message, if the request asked for logs."""
    await context.session.send_log_message("info", "Boiling")
    return tool_result(text("Boiled."))


@tool
async def test_trigger_tool_change(context, request):
    """Add a tool."""
    TOOLS[f"added_{len(TOOLS)}"] = test_simple_text
    await changes.publish(ToolsListChanged())
    return tool_result(text("Added a tool."))


@tool
async def test_trigger_prompt_change(context, request):
    """Add a prompt."""
    PROMPTS[f"added_{len(PROMPTS)}"] = test_simple_prompt
    await changes.publish(PromptsListChanged())
    return tool_result(text("Added a prompt."))


@prompt
async def test_input_required_result_prompt(context, request):
    """A prompt that asks the user first."""
    return gather(request, {"user_context": question("context")}, result=prompt_result)


server = build_server(on_subscriptions_listen=ListenHandler(changes))
# Seals the state on its way out, and refuses any that comes back changed.
server.middleware.append(RequestStateBoundary(RequestStateSecurity.ephemeral(), default_audience=server.name))

if __name__ == "__main__":
    serve(server)
