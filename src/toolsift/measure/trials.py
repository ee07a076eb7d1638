"""Put each query to the user's model, with the tools offered in several ways, and see which tool it calls."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import anyio
import httpx2

from toolsift import limits
from toolsift.catalog import token_count
from toolsift.catalog.definitions import for_api
from toolsift.catalog.tool import Json, Tool, as_list, as_object, as_text
from toolsift.errors import RequestError
from toolsift.gateway.client import Client, Request
from toolsift.gateway.gateway import Gateway
from toolsift.gateway.workspace import open_workspace
from toolsift.measure.choices import SETUPS, Run, Setup, Trial
from toolsift.measure.endpoint import ChatEndpoint, body_of, is_overflow, refusal, shortest_request
from toolsift.measure.evaluation import Case
from toolsift.measure.stand_ins import with_stand_ins
from toolsift.metatools.suggest import suggest
from toolsift.text import compact_json, one_line
from toolsift.toolbox.results import result_of
from toolsift.view.view import View

DIRECT_PROMPT = "Do what the user asks by calling a tool. If a call is refused, read the error, and correct the call."
SEARCH_PROMPT = """\
You can use many tools that are not listed. To do what the user asks:
1. If their message ends with tools that may fit, and one does, go to step 3.
2. Call search_tools with a few English words: an action and an object, such as "create issue". Leave out names and
   values. If no hit fits, search once more with other words.
3. Call call_tool with the tool's id as "name", and its parameters in "arguments". Never make up an id.
4. If the call is refused, read the error, and correct the call.
If the user is only chatting, answer without a tool."""
"""docs/local-models.md offers it, so that what was measured is what the user runs."""

_FAILURES_IN_A_ROW = 3


class _AgreeingRequest(Request):
    """A tool that needs confirmation gets it, since no tool is run."""

    def can_answer(self, question: Json) -> bool:
        return True

    async def ask(self, questions: Mapping[str, Json]) -> dict[str, Json]:
        return {key: {"action": "accept", "content": {}} for key in questions}


@dataclass
class Examiner:
    """Plays the client and the user to one model. Searches and descriptions are answered, and no tool is run."""

    gateway: Gateway
    view: View
    endpoint: ChatEndpoint
    progress: Callable[[str], None]
    _called: list[Tool] = field(default_factory=list, init=False)

    async def run(self, cases: Sequence[Case]) -> list[Run]:
        # A wrong address, name or key should be one error, and not a table of zeros.
        self.progress("Waiting for the model")
        response = await self._post(shortest_request([]))
        if response.is_error:
            raise refusal(response)
        if not as_list(body_of(response).get("choices")):
            raise RequestError(
                "The endpoint's answer is not a chat completion. Check the URL, which often ends in /v1."
            )
        return [await self._run_setup(setup, cases) for setup in SETUPS]

    async def _run_setup(self, setup: Setup, cases: Sequence[Case]) -> Run:
        """All queries in one way before the next, so that a server's prompt cache holds as it would in use."""
        config = with_stand_ins(self.view, self._called.append)
        config = replace(config, settings=config.settings.model_copy(update=setup.config))
        async with open_workspace(self.gateway, config) as workspace:
            client, run = Client(workspace), Run(setup)
            tools = [for_api(definition, "openai") for definition in client.view.tool_list.definitions.values()]
            run.list_tokens = token_count.estimate(compact_json(tools))
            for number, (question, expected) in enumerate(cases, 1):
                self.progress(f"{setup.label}: query {number} of {len(cases)}, {run.right} right so far")
                trial = Trial(question.line, question.query, [tool.id for tool in expected])
                try:
                    await self._converse(_AgreeingRequest(client), setup, tools, trial)
                except RequestError as error:  # The other ways may have taken an hour, and are still worth reporting.
                    return replace(run, status="failed", reason=str(error))
                run.trials.append(trial)
                if ended := _given_up(run, len(cases)):
                    return ended
        return run

    async def _converse(self, request: Request, setup: Setup, tools: list[Json], trial: Trial) -> None:
        """It ends with the first turn in which a call gets through, since there is no real result to go on from."""
        hint = await suggest(request.client, trial.query) if setup.suggests else ""
        prompt = DIRECT_PROMPT if setup.mode == "direct" else SEARCH_PROMPT
        messages: list[Json] = [{"role": "system", "content": prompt}, {"role": "user", "content": trial.query + hint}]
        self._called.clear()
        was_refused = False
        while trial.turns < limits.EVAL_TURNS and not self._called:
            if (reply := await self._reply(messages, tools, trial)) is None:
                return
            if not reply["tool_calls"]:
                trial.outcome = "invalid call" if was_refused else "no call"
                trial.detail = one_line(reply["content"], 200)
                return
            messages.append(reply)
            for call in reply["tool_calls"]:
                result = await result_of(request, call["function"]["name"], call["function"]["arguments"])
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result.text})
                was_refused, trial.detail = result.is_error, one_line(result.text, 200) if result.is_error else ""
                call["function"]["arguments"] = _sendable(call["function"]["arguments"])
        trial.called = list(dict.fromkeys(tool.id for tool in self._called))
        if trial.called:
            trial.outcome = "wrong tool" if {*trial.called}.isdisjoint(trial.expected) else "right"
        else:
            trial.outcome = "invalid call" if was_refused else "out of turns"

    async def _reply(self, messages: list[Json], tools: list[Json], trial: Trial) -> Json | None:
        """The model's next message. If there is none, the trial has its outcome."""
        response = await self._post({"messages": messages, "tools": tools, "max_tokens": limits.EVAL_ANSWER_TOKENS})
        trial.turns += 1
        trial.seconds += response.elapsed.total_seconds()
        body = body_of(response)
        choice = as_object(next(iter(as_list(body.get("choices"))), None))
        if response.is_error or not choice:
            trial.outcome = "overflow" if is_overflow(response) else "endpoint error"
            trial.detail = f"HTTP {response.status_code}: {one_line(response.text, 200)}"
            return None
        counted = as_object(body.get("usage")).get("prompt_tokens")
        trial.prompts.append(counted if type(counted) is int and counted > 0 else None)
        message = as_object(choice.get("message"))
        calls = [
            _tidy(call, f"call{trial.turns:02}{at:03}") for at, call in enumerate(as_list(message.get("tool_calls")))
        ]
        if not calls and choice.get("finish_reason") == "length":
            trial.outcome = "cut off"
            return None
        # Some servers want a model's reasoning back with its calls.
        return message | {"role": "assistant", "content": as_text(message.get("content")), "tool_calls": calls}

    async def _post(self, request: Json) -> httpx2.Response:
        return await anyio.to_thread.run_sync(self.endpoint.post_with_retries, request, abandon_on_cancel=True)


def _given_up(run: Run, queries: int) -> Run | None:
    """If it is the list that fails, the model was never asked, and a score of zero would say that it was."""
    first = run.trials[0]
    if first.outcome == "overflow" and first.turns == 1:
        return replace(run, trials=[], status="overflow", reason=first.detail)
    latest = run.trials[-_FAILURES_IN_A_ROW:]
    if len(latest) == min(_FAILURES_IN_A_ROW, queries) and all(
        trial.outcome == "endpoint error" and trial.turns == 1 for trial in latest
    ):
        return replace(run, status="failed", reason=latest[-1].detail)
    return None


def _tidy(call: object, spare_id: str) -> Json:
    """Some servers give no id, or give the arguments as an object."""
    function = as_object(as_object(call).get("function"))
    arguments = function.get("arguments")
    text = arguments if isinstance(arguments, str) else compact_json({} if arguments is None else arguments)
    return as_object(call) | {
        "id": as_text(as_object(call).get("id")) or spare_id,
        "type": "function",
        "function": {"name": as_text(function.get("name")), "arguments": text},
    }


def _sendable(arguments: str) -> str:
    """llama.cpp and vLLM refuse a conversation in which an earlier call's arguments are not a JSON object."""
    try:
        return arguments if isinstance(json.loads(arguments), dict) else "{}"
    except (ValueError, RecursionError):
        return "{}"
