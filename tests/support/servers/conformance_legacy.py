"""A stdio server for the conformance suite of 2025-11-25, in which a server sends requests in the middle of a call."""

import warnings

import mcp_types as types
from conformance_common import build_server, form, serve, text, tool, tool_result
from mcp.shared.exceptions import MCPDeprecationWarning

warnings.simplefilter("ignore", MCPDeprecationWarning)  # logging and sampling belong to this era


async def elicit(context, message, schema):
    answer = await context.session.elicit_form(message, schema, context.request_id)
    return tool_result(text(f"{answer.action}: {answer.content}"))


@tool
async def test_tool_with_logging(context, request):
    """Log three messages."""
    for step in ("Boiling", "Steeping", "Pouring"):
        await context.session.send_log_message("info", step, related_request_id=context.request_id)
    return tool_result(text("Poured."))


@tool
async def test_sampling(context, request, prompt):
    """Ask the client's model."""
    question = types.SamplingMessage(role="user", content=text(prompt))
    answer = await context.session.create_message([question], max_tokens=100, related_request_id=context.request_id)
    return tool_result(answer.content)


@tool
async def test_elicitation(context, request, message):
    """Ask the user."""
    return await elicit(context, message, form(username={"type": "string"}, email={"type": "string"}))


@tool
async def test_elicitation_sep1034_defaults(context, request):
    """Ask with a default of each type."""
    schema = form(
        name={"type": "string", "default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    )
    return await elicit(context, "Are these right?", schema)


@tool
async def test_elicitation_sep1330_enums(context, request):
    """Ask with each form of enum."""
    plain = {"type": "string", "enum": ["option1", "option2"]}
    titled = [{"const": "value1", "title": "Green"}, {"const": "value2", "title": "Black"}]
    schema = form(
        untitledSingle=plain,
        titledSingle={"type": "string", "oneOf": titled},
        legacyEnum={"type": "string", "enum": ["opt1", "opt2"], "enumNames": ["Cup", "Pot"]},
        untitledMulti={"type": "array", "items": plain},
        titledMulti={"type": "array", "items": {"anyOf": titled}},
    )
    return await elicit(context, "Choose.", schema)


async def accept(context, request):
    """No resource ever changes, and the suite asks for every log level, so there is nothing to remember."""
    return types.EmptyResult()


server = build_server(on_set_logging_level=accept, on_subscribe_resource=accept, on_unsubscribe_resource=accept)

if __name__ == "__main__":
    serve(server)
