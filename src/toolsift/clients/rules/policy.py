"""The test that a server must pass to move: behind toolsift, each of its tools is as restricted as it was.

A client decides on a tool by the first rule that fits it, and the rules differ by context: a project, an agent, a mode.
After a move the client decides only on toolsift's tools, and toolsift's profile, which is the same in every context,
can add a question or a denial. So a server moves if, for each tool, one such addition gives the old decision in every
context. A rule whose effect we cannot work out, such as a hook, keeps in the client every server that it fits.
"""

import glob
import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from toolsift import limits
from toolsift.catalog.tool import Json, Tool, as_list, as_object
from toolsift.clients import formats, places
from toolsift.clients.reading import ClientFile
from toolsift.clients.translate import is_off
from toolsift.config.files import read_text
from toolsift.errors import ConfigError
from toolsift.text import matches_any, quoted

Fits = Callable[[Tool], bool]

READING_TOOLS = ("search_tools", "describe_tools", "call_readonly_tool", "read_result")
_UNNAMED_TOOL = Tool("zzzz", {"name": "zzzz"})
"""No rule names this tool, so a rule that fits it fits every tool."""


class Effect(IntEnum):
    """From the most permissive. DEFAULT is whatever the client does with a tool that no rule names."""

    ALLOW = 0
    DEFAULT = 1
    ASK = 2
    DENY = 3
    OFF = 4
    """The client does not even start the server."""


@dataclass(frozen=True)
class Rule:
    """One of a client's rules, with where it stands. It is given tools under their server's name in the client."""

    effect: Effect
    fits: Fits
    file: Path | None = None
    """None for what the client does by itself."""
    text: str = "the client's default"
    pattern: str = ""
    """The glob on tools' full names, if it has one."""
    fix: str = ""
    """How to exempt toolsift's entry. The entry's name takes the place of NAME."""

    def __str__(self) -> str:
        return f"{self.text} in {self.file}" if self.file else self.text


@dataclass(frozen=True)
class Guard:
    """Something that bears on the tools that it fits, and that toolsift cannot stand in for."""

    fits: Fits
    reason: str


@dataclass
class Verdict:
    """Why a server stays, or else the globs on its tools' names that carry the client's rules over."""

    stays: str = ""
    exclude: list[str] = field(default_factory=list)
    confirm: list[str] = field(default_factory=list)
    unasked: list[tuple[Rule, Tool]] = field(default_factory=list)
    """Tools that ran without a question, and will not until the user allows toolsift's."""
    allowed_by: Rule | None = None
    """A rule that allows toolsift's tools, and so spares some of these the client's usual question."""


class _Decisions(NamedTuple):
    """In one context, the rule that decides on a tool in the client, and the one that would on toolsift's tools."""

    direct: Rule
    through: Rule


_NO_RULE = Rule(Effect.DEFAULT, lambda _: True)


class Policy:
    """All that one client's files say about its servers' tools. A client's reader fills it in."""

    def __init__(self, file: ClientFile, entries: Mapping[str, Any], folder: Path) -> None:
        self.file = file
        self.entries = entries
        self.projects = _project_folders(folder)
        self.contexts: list[list[Rule]] = [[]]
        """In each, the first rule that fits decides. The first context is the one outside any project or agent."""
        self.guards: list[Guard] = []
        self.full_name: Callable[[str, str], str] = "{}.{}".format
        """What rules call a server's tool."""
        self.how_to_allow: Callable[[Rule, str, Sequence[str]], tuple[str, str]] | None = None
        """Where to add which line, in place of a rule, for the named entry's given tools or else all of them."""
        self.timeout = file.place.client.timeout
        """The seconds that a call may take, where its server's entry does not say."""

    def add_projects(self, folders: Iterable[object]) -> None:
        known = (Path(folder) for folder in folders if isinstance(folder, str) and os.path.isdir(folder))  # noqa: PTH112
        self.projects = list(dict.fromkeys([*self.projects, *known]))

    def read(self, path: Path) -> dict[str, Any]:
        """A file that need not exist. If it is broken, what it says is unknown, and that is a guard."""
        if path == self.file.place.path:
            return self.file.document
        if not os.path.isfile(path):  # noqa: PTH113 - Path raises in a folder that is closed to us
            return {}
        text = None
        try:
            text = read_text(path, limits.CLIENT_FILE_BYTES)
            return formats.parse(text, path)
        except ConfigError as error:
            # Some old project's broken file should not hold back servers that it does not name.
            named_only = text is not None and any(path.is_relative_to(project) for project in self.projects)
            self._guard_unreadable(lambda tool: not named_only or tool.server in (text or ""), error)
            return {}

    def _guard_unreadable(self, fits: Fits, error: ConfigError) -> None:
        self.guards.append(Guard(fits, f"its rules may be in a file that cannot be read. {error}"))

    def named(self, effect: Effect, pattern: str, file: Path, text: str, fix: str = "") -> Rule:
        """A rule by a glob on tools' full names."""
        return Rule(
            effect,
            lambda tool: matches_any(self.full_name(tool.server, tool.name), [pattern]),
            file,
            text,
            pattern,
            fix,
        )

    def guard(self, fits: Fits, file: Path, text: str) -> None:
        self.guards.append(Guard(fits, f"toolsift cannot keep {text} in {file}"))

    def read_hooks(self, path: Path, document: Mapping[str, Any]) -> None:
        """A hook that runs for every tool still runs. One that singles out a server's tools would miss them.

        It may do that by its matcher, in its command, or in a script that the command names.
        """
        for event, groups in as_object(document.get("hooks")).items():
            for group in map(as_object, as_list(groups)):
                if "Tool" in event or "Permission" in event:
                    code = "\n".join([str(group.get("hooks")), *_scripts(group.get("hooks"), path.parent.parent)])
                    self._read_hook(path, event, str(group.get("matcher") or "*"), code)

    def _read_hook(self, path: Path, event: str, matcher: str, code: str) -> None:
        tests_any_server = bool(re.search(r"\bmcp__?(?![\w-])", code))

        def matches(name: str) -> bool:
            if re.fullmatch(r"[\w|, -]*", matcher):
                return name in re.split(r"[|, ]+", matcher)
            try:
                return bool(re.search(matcher, name))
            except re.error:
                return matches_any(name, matcher.split("|"))

        def fits(tool: Tool) -> bool:
            singles_out = not matches("?") or tests_any_server or self.full_name(tool.server, "").rstrip("_") in code
            return singles_out and matches(self.full_name(tool.server, tool.name))

        self.guard(fits, path, f"the {event} hook for {quoted(matcher)}")

    def read_agents(self, files: Iterable[Path]) -> None:
        """An agent that names a server or its tools would lose them, or gain those that it left out."""
        for path in files:
            try:
                text = read_text(path, limits.CLIENT_FILE_BYTES)
            except ConfigError as error:
                self._guard_unreadable(lambda _: True, error)
            else:
                self._read_agent(path, front_matter(text) if path.suffix == ".md" else text)

    def _read_agent(self, path: Path, settings: str) -> None:
        # Clients put up with front matter that is not valid YAML, so it is searched rather than parsed.
        lists = dict(re.findall(r"(?m)^([\w-]+) *:(.*(?:\n(?![\w-]+ *:).*)*)", settings)) or {"": settings}
        tools = " ".join(value for key, value in lists.items() if key not in ("name", "description"))
        servers = re.findall(r"[\w.@/-]+", lists.get("mcpServers", ""))

        def fits(tool: Tool) -> bool:
            prefix = self.full_name(tool.server, "")
            whole = re.escape(prefix.rstrip("_/"))
            found = re.search(rf"(?<![\w-])({re.escape(prefix)}|{whole}(?![\w-]))", tools)
            return bool(found) or tool.server in servers

        self.guard(fits, path, "the agent's choice of tools")

    def read_overrides(self) -> None:
        """A project's entry replaces or adjusts the user's entry of that name, which therefore has to be there."""
        client, own = self.file.place.client, self.file.place.path.resolve()
        for path in (path for project in self.projects for path in places.within(project, *client.project_files)):
            if path.resolve() != own:
                document = self.read(path)
                for root in client.roots:
                    entries = formats.by_name(formats.at(document, root))
                    self.overrides(path, entries)
                    off = switched_off([name for name in entries if is_off(entries[name])], path, quoted(root[-1]))
                    self.contexts += [[*off, *self.contexts[0]]] if off else []

    def overrides(self, path: Path, names: Iterable[str], part: str = "") -> None:
        for name in names:
            self.guards.append(Guard(server_is(name), f"{part}{path} replaces or adjusts its entry"))

    def is_off(self, server: str) -> Rule | None:
        rule = _decide(self.contexts[0], Tool(server, {"name": "*"}))
        return rule if rule.effect == Effect.OFF else None

    def why_hidden(self, gateway: str, *, anywhere: bool = False) -> str:
        """Why the client would not offer toolsift's entry, with the fix, or ""."""
        for rules in self.contexts if anywhere else self.contexts[:1]:
            rule = _rule_on_gateway(rules, gateway, read_only=True)
            # An agent that is given no MCP tools at all has lost nothing.
            if rule.effect == Effect.OFF or (rule.effect == Effect.DENY and rules is self.contexts[0]):
                return _hidden(rule, gateway)
        return ""

    def judge(self, server: str, definitions: Sequence[Json], gateway: str, *, moved: bool = False) -> Verdict:
        """`moved` says that the server is behind toolsift already, so that only rules which name it still count."""
        tools = [Tool(server, definition) for definition in definitions]
        globs = [Tool(server, {"name": pattern}) for pattern in self._globs(server)]
        for guard in self.guards:
            if any(map(guard.fits, [*tools, *globs])) and not (moved and guard.fits(_UNNAMED_TOOL)):
                return Verdict(guard.reason)

        verdict, needs = Verdict(), dict[Tool, Effect]()
        for tool, decisions in self._decisions([*tools, *globs], gateway):
            decisions = _still_binding(decisions) if moved else decisions
            needs[tool], stays = self._addition(decisions, gateway)
            if stays:
                return Verdict(stays)
            if tool not in globs:
                verdict.unasked += [(rule, tool) for rule in _lost_allowances(decisions)]
                if needs[tool] == Effect.DEFAULT:
                    verdict.allowed_by = verdict.allowed_by or _new_allowance(decisions)
        if tools and not moved and all(needs[tool] == Effect.DENY for tool in tools):
            return Verdict(f"{_decide(self.contexts[0], tools[0])} leaves it no tools")
        verdict.exclude, verdict.confirm = (_as_globs(needs, globs, effect) for effect in (Effect.DENY, Effect.ASK))
        return verdict

    def _decisions(self, tools: Sequence[Tool], gateway: str) -> Iterator[tuple[Tool, list[_Decisions]]]:
        """Each tool with its decisions in every context. A read-only tool has one more way through toolsift."""
        through = {
            read_only: [_rule_on_gateway(rules, gateway, read_only=read_only) for rules in self.contexts]
            for read_only in (False, True)
        }
        for tool in tools:
            direct = [_decide(rules, tool) for rules in self.contexts]
            yield tool, list(map(_Decisions, direct, through[tool.read_only]))

    def _addition(self, decisions: Sequence[_Decisions], gateway: str) -> tuple[Effect, str]:
        """What toolsift must add to keep one tool as restricted as it was, or why nothing will do."""
        for direct, through in decisions:
            if direct.effect < Effect.DENY <= through.effect:
                return Effect.DEFAULT, _hidden(through, gateway)
        lifted = [
            direct
            for direct, through in decisions
            if max(through.effect, Effect.DEFAULT) < min(direct.effect, Effect.DENY)
        ]
        if not lifted:
            return Effect.DEFAULT, ""
        rule = max(lifted, key=lambda rule: rule.effect)
        effect = min(rule.effect, Effect.DENY)
        for direct, through in decisions:
            if max(direct.effect, through.effect) < effect:  # The addition would restrict this context further.
                unlike = f", unlike {direct}," if direct.file else ""
                reason = "holds for only some projects, agents or modes, which toolsift cannot tell apart"
                return effect, f"{rule}{unlike} {reason}"
        if effect == Effect.ASK and not self.file.place.client.asks:
            return effect, f"{rule} asks before a call, and toolsift cannot ask through this client"
        return effect, ""

    def _globs(self, server: str) -> list[str]:
        """The rules' own globs stand in for the tools that the server does not list today."""
        prefix = self.full_name(server, "")
        patterns = (rule.pattern for rules in self.contexts for rule in rules if rule.pattern.startswith(prefix))
        return list(dict.fromkeys(["*", *filter(None, (pattern.removeprefix(prefix) for pattern in patterns))]))


def server_is(name: str) -> Fits:
    return lambda tool: tool.server == name


def switched_off(names: object, file: Path, key: str) -> list[Rule]:
    return [
        Rule(Effect.OFF, server_is(name), file, f"{quoted(name)} under {key}", fix="Switch it on there")
        for name in texts(names)
    ]


def strictest_first(rules: Sequence[Rule]) -> list[Rule]:
    """For a client in which the strictest rule wins, whichever file it is in."""
    return sorted(rules, key=lambda rule: -rule.effect)


def texts(value: object) -> list[str]:
    return [value] if isinstance(value, str) else list(map(str, as_list(value)))


def identifier(name: str) -> str:
    """A server's or a tool's name as most clients spell it in rules. A glob stays a glob."""
    return re.sub(r"[^A-Za-z0-9_*-]", "_", name)


def front_matter(text: str) -> str:
    first, *lines = text.lstrip().splitlines() or [""]
    return "\n".join(takewhile(lambda line: line.strip() != "---", lines)) if first.strip() == "---" else ""


def _scripts(hooks: object, root: Path) -> Iterator[str]:
    """The text of each file that hooks' commands name. `root` is the folder of their project or plugin."""
    for hook in map(as_object, as_list(hooks)):
        words = texts(hook.get("args"))
        with suppress(ValueError):
            words += shlex.split(str(hook.get("command")).replace("\\", "/"))
        for word in words:
            within_root = re.sub(r"^\$(\{?\w*(PROJECT_DIR|PLUGIN_ROOT)\}?|\(git .*\))/", "", word)
            if os.path.isfile(script := root / os.path.expanduser(os.path.expandvars(within_root))):  # noqa: PTH111, PTH113
                with suppress(ConfigError):  # A compiled program cannot be read as text.
                    yield read_text(script)


def _project_folders(folder: Path) -> list[Path]:
    """Clients look for a project's files from the current folder up to the root of its repository."""
    folders = [folder, *folder.parents]
    root = next((one for one in folders if os.path.exists(one / ".git")), folder)  # noqa: PTH110
    return [one for one in folders[: folders.index(root) + 1] if one != Path.home()]


def _decide(rules: Sequence[Rule], tool: Tool) -> Rule:
    return next((rule for rule in rules if rule.fits(tool)), _NO_RULE)


def _rule_on_gateway(rules: Sequence[Rule], gateway: str, *, read_only: bool) -> Rule:
    """The rule on the least restricted of the meta-tools that can make such a call."""
    ways: list[Json] = [{"name": "call_tool"}, {"name": "execute_code"}]
    ways += [{"name": "call_readonly_tool", "annotations": {"readOnlyHint": True}}] * read_only
    return min((_decide(rules, Tool(gateway, way)) for way in ways), key=lambda rule: rule.effect)


def _still_binding(decisions: Sequence[_Decisions]) -> list[_Decisions]:
    """After a move, a rule on every tool is met by the one on toolsift's, and nothing runs where toolsift is off."""
    return [
        _Decisions(through if direct.fits(_UNNAMED_TOOL) else direct, through)
        for direct, through in decisions
        if through.effect != Effect.OFF
    ]


def _lost_allowances(decisions: Sequence[_Decisions]) -> list[Rule]:
    """The rules by which the tool ran without a question, where toolsift's tools do not."""
    return [direct for direct, through in decisions if direct.effect == Effect.ALLOW != through.effect]


def _new_allowance(decisions: Sequence[_Decisions]) -> Rule | None:
    """A rule by which toolsift's tools run without the question that the client would have asked by default."""
    for direct, through in decisions:
        if direct.effect == Effect.DEFAULT and through.effect == Effect.ALLOW:
            return through
    return None


def _hidden(rule: Rule, gateway: str) -> str:
    return f"{rule} hides the tools of {gateway}" + (f". {rule.fix.replace('NAME', gateway)}" if rule.fix else "")


def _as_globs(needs: Mapping[Tool, Effect], globs: Sequence[Tool], effect: Effect) -> list[str]:
    """A glob where it has no exception, since it also covers later tools, and else the names."""
    found: list[str] = []
    for tool in (*globs, *(tool for tool in needs if tool not in globs)):
        pattern = tool.name if tool in globs else glob.escape(tool.name)
        if needs[tool] == effect and not matches_any(tool.name, found):
            exceptions = (other for other, own in needs.items() if own < effect and matches_any(other.name, [pattern]))
            found += [] if any(exceptions) else [pattern]
    return found
