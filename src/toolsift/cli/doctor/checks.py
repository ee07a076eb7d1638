"""What `toolsift doctor` checks. A failure becomes a finding, so that it does not hide the checks after it."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for

from toolsift.catalog.tool import Json
from toolsift.cli import output
from toolsift.cli.common import config_of_store, config_path, load_config, open_store, with_workspace
from toolsift.cli.setup.trial import outcomes
from toolsift.clients import skill
from toolsift.clients.checkup import Status, check_clients
from toolsift.clients.move import Trial
from toolsift.config.files import read_text
from toolsift.config.load import Config, load
from toolsift.errors import ConfigError, ModelError, StoreError
from toolsift.gateway.servers import Server
from toolsift.gateway.status import waiting_note, why_no_model
from toolsift.gateway.workspace import Workspace
from toolsift.relay.control import reports
from toolsift.search import model
from toolsift.shell import progress
from toolsift.store.store import Store
from toolsift.text import count, quoted, some
from toolsift.view.advice import effect_advice, fixed_argument_advice
from toolsift.wording import FOR_TERMINAL


@dataclass(frozen=True)
class Finding:
    check: Literal["config", "store", "daemon", "skill", "model", "server", "client"]
    subject: str
    status: Status
    detail: str
    """Unless all is well, it ends with the fix."""


def run_all() -> list[Finding]:
    config, findings = _config()
    findings.append(store := _store(config))
    findings += _daemons()
    trials: dict[str, Trial] = {}
    if config:
        findings += [_model(config), *_skill(config)]
        of_servers, trials = _servers(config, store_works=store.status == "ok")
        findings += of_servers
    return findings + [Finding("client", who, *result) for who, result in check_clients(config, trials)]


def _config() -> tuple[Config | None, list[Finding]]:
    path = config_path()
    try:
        # Only `load_config` knows whether a file may be missing, but it would print the warnings itself.
        config = load(path, Path.cwd(), os.environ) if path.exists() else load_config()
    except (ConfigError, OSError) as error:
        detail = f"{error}\nThe servers and the search model cannot be checked until this is fixed."
        return None, [Finding("config", "Config", "problem", detail)]
    warnings = list(config.warnings)
    if not config.servers:
        warnings.append(f"No servers in {path}. Add one: {config.command('add')} NAME -- COMMAND...")
    findings = [Finding("config", "Config", "warning", warning) for warning in warnings]
    return config, findings or [Finding("config", "Config", "ok", f"{path}, {count(len(config.servers), 'server')}.")]


def _store(config: Config | None) -> Finding:
    try:
        with open_store(config or config_of_store()) as store:
            store.check()
    except ConfigError:
        return Finding("store", "Store", "warning", "not checked, since the config says which it is.")
    except StoreError as error:
        return Finding("store", "Store", "problem", str(error))
    return Finding("store", "Store", "ok", f"sound and writable, in {store.where}.")


def _daemons() -> Iterator[Finding]:
    for daemon in reports():
        if "problem" in daemon:
            yield Finding("daemon", "Daemon", "warning", f"{daemon['problem']} End the pid in {daemon['file']}.")
        else:
            other = "" if daemon["current"] else " It is of another build or sandbox."
            clients = count(len(daemon["clients"]), "client")
            yield Finding("daemon", "Daemon", "ok", f"pid {daemon['pid']}, with {clients}.{other} Log: {daemon['log']}")


def _skill(config: Config) -> Iterator[Finding]:
    """The skill is optional, so there is no finding if it is not installed."""
    own = skill.own_files(config)
    skill.keep_current(config)
    for file in skill.files(config.environment) if own else ():
        if file in own and read_text(file).replace("\r\n", "\n").startswith(skill.text_for(config)):
            yield Finding("skill", "Skill", "ok", f"{file} is current.")
        else:
            state = "is out of date, or was edited" if file in own else "is missing, or is another's"
            yield Finding("skill", "Skill", "warning", f"{file} {state}. Run `{config.command('skill', 'install')}`.")


def _model(config: Config) -> Finding:
    subject, source = "Search model", config.model
    if not config.settings.search.semantic:
        return Finding("model", subject, "ok", 'not needed, because "search.semantic" is false.')
    if not (files := model.find(source)):
        return Finding("model", subject, "warning", f"{why_no_model(config)} Until then, search uses keywords only.")
    try:
        model.Model(files)
    except ModelError as error:
        return Finding("model", subject, "problem", str(error))
    return Finding("model", subject, "ok", f"{source} loads.")


def _servers(config: Config, *, store_works: bool) -> tuple[list[Finding], dict[str, Trial]]:
    async def run(workspace: Workspace) -> tuple[list[Finding], dict[str, Trial]]:
        await progress.list_servers(output, [server for server in workspace.servers.values() if server.usable])
        findings = [found for name in config.servers for found in _server(workspace, name, approvals=store_works)]
        return findings, await outcomes(workspace, workspace.servers)

    # A scratch store lets the servers start, though it knows nothing of what was approved.
    with tempfile.TemporaryDirectory() as scratch:
        return with_workspace(config, run, store=None if store_works else Store(Path(scratch)))


def _server(workspace: Workspace, name: str, *, approvals: bool) -> Iterator[Finding]:
    if not (server := workspace.servers.get(name)):
        yield Finding("server", name, "ok", "disabled, so not checked.")
    elif server.failure:
        yield Finding("server", name, "problem", server.failure.worded(FOR_TERMINAL))
    else:
        findings = [Finding("server", name, "warning", flaw) for flaw in _flaws(server, workspace.config)]
        if approvals and (items := server.pending()):
            status: Status = "problem" if any(item.held for item in items) else "warning"
            findings.append(Finding("server", name, status, waiting_note(workspace.config, items)))
        listed = len(server.catalog.tools) if server.catalog else 0
        yield from findings or [Finding("server", name, "ok", f"lists {count(listed, 'tool')}.")]


def _flaws(server: Server, config: Config) -> Iterator[str]:
    if not (catalog := server.catalog):
        return
    theirs = list(catalog.warnings)
    if invalid := [quoted(tool["name"]) for tool in catalog.tools if not _has_valid_schema(tool)]:
        theirs.append(f"No valid input schema in {some(invalid)}.")
    advice = "" if server.entry.settings.openapi else " Update the server, or tell its authors."
    yield from (flaw + advice for flaw in theirs)
    yield from effect_advice(server.entry, catalog, config.settings.profiles)
    yield from fixed_argument_advice(server.entry, catalog)


def _has_valid_schema(tool: Json) -> bool:
    schema = tool.get("inputSchema")
    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        return False
    try:
        # No formats: a pattern may be good in JavaScript and not in Python.
        validator_for(schema, Draft202012Validator).check_schema(schema, format_checker=None)  # type: ignore[call-arg]
    except (SchemaError, RecursionError, ValueError):
        return False
    return True
