"""Ask a model for example requests, one tool at a time."""

from collections.abc import Iterable, Iterator

import httpx2

from toolsift import limits
from toolsift.catalog.tool import Json, Tool, as_list, as_object, as_text
from toolsift.errors import RequestError
from toolsift.measure.endpoint import ChatEndpoint, body_of, refusal
from toolsift.teach import prompt
from toolsift.text import quoted

_CONSTRAINTS: Json = {
    "max_tokens": limits.TAUGHT_ANSWER_TOKENS,
    "response_format": {
        "type": "json_schema",
        "json_schema": {"name": "requests", "strict": True, "schema": prompt.ANSWER_SCHEMA},
    },
}
_NOT_ACCEPTED = (400, 422)


def ask_for_each(endpoint: ChatEndpoint, tools: Iterable[Tool]) -> Iterator[tuple[Tool, list[str]]]:
    """Each tool with its requests as they arrive, or with none if the answer was of no use."""
    constraints, failures = _CONSTRAINTS, 0
    for tool in tools:
        request = {"messages": prompt.messages(tool)}
        response = endpoint.post_with_retries(request | constraints)
        if constraints and response.status_code in _NOT_ACCEPTED:  # Not every server knows both of the fields.
            constraints, response = {}, endpoint.post_with_retries(request)
        if not response.is_success:
            raise refusal(response)
        answer = _content(response)
        requests = prompt.requests_in(answer)
        failures = 0 if requests else failures + 1
        yield tool, requests
        if failures == limits.UNUSABLE_ANSWERS:
            raise RequestError(
                f"{failures} answers in a row had no example requests. The last was {quoted(answer, 200)}. "
                "Try another --model, or --export."
            )


def _content(response: httpx2.Response) -> str:
    choices = as_list(body_of(response).get("choices"))
    if not choices:
        raise RequestError(f"The endpoint's answer is no chat completion: {quoted(response.text, 200)}. Check the URL.")
    return as_text(as_object(as_object(choices[0]).get("message")).get("content"))
