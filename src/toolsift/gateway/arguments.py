"""The step of the call path that repairs and checks arguments. It helps, and leaves the verdict to the server."""

from functools import lru_cache, partial

from toolsift import limits
from toolsift.catalog.arguments import Repaired, repair
from toolsift.catalog.tool import Json, Tool
from toolsift.catalog.validation import Checker, without_value
from toolsift.errors import RequestError
from toolsift.fairness import in_thread
from toolsift.text import clip, did_you_mean, quoted, some
from toolsift.view.rendering import detailed
from toolsift.view.view import View
from toolsift.wording import NextStep

_FINDINGS_CHARS = 900


async def prepare(view: View, tool: Tool, arguments: Json, *, has_server: bool) -> Repaired:
    """Without a server, as for a workflow, nobody else would check the arguments, so any problem is a refusal."""
    attempt = partial(repair, arguments, _checker(tool), lambda name: tool in view.names.matches(name))
    if not (repaired := attempt(tool.fixed_arguments, quickly=True)).checked:
        repaired = await in_thread(attempt, tool.fixed_arguments, abandon_on_cancel=True)
    # A model that has not seen the schema guesses, and a lax server could take a missing filter to mean everything.
    if (repaired.missing and not tool.read_only) or (repaired.problems and not has_server):
        problems = "; ".join(repaired.problems) or f"missing {some(list(map(quoted, repaired.missing)))}"
        raise RequestError(
            " ".join([f"Invalid arguments, so nothing was run: {problems}.", *_unknown(tool, repaired)])
            + f"\n{detailed(tool)}",
            step=None if arguments else NextStep("arguments_json"),
            summary=f"Nothing was run.{for_log(repaired)}",
        )
    return repaired


def note_on(tool: Tool, repaired: Repaired, *, failed: bool) -> str:
    """What the caller should know about the arguments that were sent, if anything."""
    findings = _unknown(tool, repaired)
    if repaired.problems:
        findings.append(f"Sent, though it breaks the schema: {'; '.join(repaired.problems)}.")
    is_suspect = failed and bool(findings)
    if repaired.overruled:
        names = some(list(map(quoted, repaired.overruled)), 5)
        findings.append(f"Left out {names}: the user's config fixes that, and its value was sent instead.")
    if repaired.dropped:
        findings.append(f"Left out blank optional arguments that the tool rejects: {some(repaired.dropped)}.")
    if failed and not repaired.checked:
        findings.append(
            "The arguments were sent unchecked and unrepaired: "
            f"they hold over {limits.CHECKED_VALUES:,} values, or their schema is too costly to check."
        )
    note = clip(" ".join(findings), _FINDINGS_CHARS)
    return f"{note}\n{detailed(tool)}" if is_suspect else note


def for_log(repaired: Repaired) -> str:
    """A further sentence on what is wrong with the arguments, if anything is. It has none of their values."""
    problems = list(map(without_value, repaired.problems)) or [f"missing {quoted(name)}" for name in repaired.missing]
    problems += [f"unknown {quoted(name)}" for name in repaired.unknown]
    return f" Invalid arguments: {'; '.join(problems)}." if problems else ""


def _unknown(tool: Tool, repaired: Repaired) -> list[str]:
    if not (names := repaired.unknown):
        return []
    are = "is not a parameter" if len(names) == 1 else "are not parameters"
    hint = did_you_mean(names[0], _checker(tool).declared - repaired.arguments.keys())
    return [f"{some(list(map(quoted, names)), 5)} {are} of {tool.id}, so it may ignore that.{hint}"]


@lru_cache(maxsize=256)
def _checker(tool: Tool) -> Checker:
    return Checker(tool.input_schema)
