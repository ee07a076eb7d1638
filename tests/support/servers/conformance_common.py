"""What the conformance suite asks of a server in either era. The suite fixes the names and URIs."""

import base64
import io
import re
import wave

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server import Server
from mcp.server.stdio import stdio_server


def silent_wav():
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16))
    return buffer.getvalue()


PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGNwaDAAAAH0APEaIm6PAAAAAElFTkSuQmCC"
IMAGE = {"type": "image", "mimeType": "image/png", "data": PIXEL}
AUDIO = {"type": "audio", "mimeType": "audio/wav", "data": base64.b64encode(silent_wav()).decode()}
RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "Steep for three minutes."},
    "test://static-binary": {"mimeType": "image/png", "blob": PIXEL},
    "test://watched-resource": {"mimeType": "text/plain", "text": "The kettle is cold."},
}
TOOLS, PROMPTS = {}, {}


def text(words):
    return {"type": "text", "text": words}


def embedded(uri):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Warm the pot."}}


def tool_result(*blocks):
    return types.CallToolResult.model_validate({"content": blocks})


def prompt_result(*blocks):
    return types.GetPromptResult.model_validate({"messages": [{"role": "user", "content": block} for block in blocks]})


def form(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def tool(handler):
    """List `handler(context, request, **arguments)` as a tool. Its arguments are required strings."""
    TOOLS[handler.__name__] = handler
    return handler


def prompt(handler):
    """The same, as a prompt."""
    PROMPTS[handler.__name__] = handler
    return handler


def argument_names(handler):
    return handler.__code__.co_varnames[2 : handler.__code__.co_argcount]


@tool
async def test_simple_text(context, request):
    """Return text."""
    return tool_result(text("The tea is ready."))


@tool
async def test_image_content(context, request):
    """Return an image."""
    return tool_result(IMAGE)


@tool
async def test_audio_content(context, request):
    """Return a sound."""
    return tool_result(AUDIO)


@tool
async def test_embedded_resource(context, request):
    """Return a resource."""
    return tool_result(embedded("test://embedded-resource"))


@tool
async def test_multiple_content_types(context, request):
    """Return text, an image and a resource."""
    return tool_result(text("Three kinds."), IMAGE, embedded("test://mixed-content-resource"))


@tool
async def test_error_handling(context, request):
    """Fail."""
    return types.CallToolResult(content=[text("The pot is cracked.")], is_error=True)


@tool
async def test_tool_with_progress(context, request):
    """Report progress three times, with no pause, so that a relay that lets the result overtake is caught."""
    for done in (0, 50, 100):
        await context.session.report_progress(done, 100)
    return tool_result(text("Brewed."))


@prompt
async def test_simple_prompt(context, request):
    """A prompt of text."""
    return prompt_result(text("Suggest a tea."))


@prompt
async def test_prompt_with_arguments(context, request, arg1, arg2):
    """A prompt that holds its arguments."""
    return prompt_result(text(f"Compare {arg1} with {arg2}."))


@prompt
async def test_prompt_with_embedded_resource(context, request, resourceUri):  # noqa: N803
    """A prompt that holds a resource."""
    return prompt_result(embedded(resourceUri), text("Summarise this."))


@prompt
async def test_prompt_with_image(context, request):
    """A prompt that holds an image."""
    return prompt_result(IMAGE, text("Name this colour."))


async def list_tools(context, request):
    def definition(name, handler):
        schema = form(**{argument: {"type": "string"} for argument in argument_names(handler)})
        return types.Tool(name=name, description=handler.__doc__, input_schema=schema)

    return types.ListToolsResult(tools=[definition(*entry) for entry in TOOLS.items()])


async def list_prompts(context, request):
    def definition(name, handler):
        arguments = [types.PromptArgument(name=argument, required=True) for argument in argument_names(handler)]
        return types.Prompt(name=name, description=handler.__doc__, arguments=arguments)

    return types.ListPromptsResult(prompts=[definition(*entry) for entry in PROMPTS.items()])


def calling(handlers):
    async def call(context, request):
        if request.name not in handlers:
            raise MCPError(types.INVALID_PARAMS, f"Nothing is called {request.name}")
        return await handlers[request.name](context, request, **request.arguments or {})

    return call


async def list_resources(context, request):
    resources = [types.Resource(uri=uri, name=uri.removeprefix("test://")) for uri in RESOURCES]
    return types.ListResourcesResult(resources=resources)


async def list_templates(context, request):
    template = types.ResourceTemplate(uri_template="test://template/{id}/data", name="batch")
    return types.ListResourceTemplatesResult(resource_templates=[template])


async def read_resource(context, request):
    if batch := re.fullmatch("test://template/([^/]+)/data", request.uri):
        body = {"mimeType": "text/plain", "text": f"Batch {batch[1]}"}
    elif not (body := RESOURCES.get(request.uri)):
        raise MCPError(types.INVALID_PARAMS, "No such resource", {"uri": request.uri})
    return types.ReadResourceResult.model_validate({"contents": [{"uri": request.uri, **body}]})


async def complete(context, request):
    return types.CompleteResult(completion=types.Completion(values=[f"{request.argument.value} tea"]))


def build_server(**era_handlers):
    return Server(
        "conformance",
        version="1",
        on_list_tools=list_tools,
        on_call_tool=calling(TOOLS),
        on_list_prompts=list_prompts,
        on_get_prompt=calling(PROMPTS),
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
        on_completion=complete,
        **era_handlers,
    )


def serve(server):
    async def run():
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    anyio.run(run)
