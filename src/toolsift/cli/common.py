"""What the commands share: options, the config, a gateway to run against, and how errors end."""

from __future__ import annotations

import errno
import os
import re
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from toolsift import memory
from toolsift.cli import output
from toolsift.errors import ConfigError, ToolsiftError
from toolsift.text import closest, command_line
from toolsift.wording import for_terminal

if TYPE_CHECKING:
    import anyio

    from toolsift.config.load import Config
    from toolsift.gateway.workspace import Workspace
    from toolsift.store.store import Store

T = TypeVar("T")

_EDITING_SERVERS = ("add", "disable", "enable", "import", "refresh", "remove", "restore", "setup")


class Toolsift(click.Group):
    """The top-level command. It lists its commands in sections, and turns our errors into a message and exit code 1."""

    def __init__(self, *args: Any, sections: Mapping[str, Sequence[click.Command]], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._sections = sections
        for commands in sections.values():
            for command in commands:
                self.add_command(command)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in self._sections.items():
            with formatter.section(title):
                formatter.write_dl([(f"{command.name:<8}", command.get_short_help_str(66)) for command in commands])

    def invoke(self, ctx: click.Context) -> Any:
        output.set_up()
        memory.start_loading()
        try:
            return super().invoke(ctx)
        except ToolsiftError as error:
            output.message(f"Error: {error.worded(for_terminal(command_for_user()))}")
            ctx.exit(1)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            output.message(f"Error: {error.strerror}. Free some space, and try again.")
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python would try to write the rest as it exits.
            ctx.exit(1)
        finally:
            if ctx.invoked_subcommand in _EDITING_SERVERS:
                _update_skill()


def _update_skill() -> None:
    from toolsift.clients import skill
    from toolsift.config.load import load

    with suppress(ConfigError, OSError):
        if any(map(skill.installed_for, skill.files(os.environ))):
            skill.keep_current(load(config_path(), Path.cwd(), os.environ))


def _remember_config(context: click.Context, _: click.Parameter, value: str | None) -> None:
    if value:
        context.meta["toolsift.config"] = value


config_option = click.option(
    "--config",
    metavar="FILE",
    callback=_remember_config,
    expose_value=False,
    help="The config file. Also TOOLSIFT_CONFIG.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def check_endpoint_options(endpoint: str | None, model: str | None) -> None:
    if bool(endpoint) != bool(model):
        raise click.UsageError("--endpoint and --model go together.")


def config_path() -> Path:
    from toolsift.config import paths

    return named_config() or paths.default_config()


def config_words() -> tuple[str, ...]:
    """As `Config.options`, where no config has been loaded."""
    return ("--config", str(named)) if (named := named_config()) else ()


def command_for_user(*words: str) -> str:
    """As `Config.command`, where no config has been loaded."""
    return command_line(["toolsift", *words, *config_words()])


def load_config(workspace: Path | None = None) -> Config:
    from toolsift.config.load import load
    from toolsift.deferred_models import defer_models

    defer_models()
    if (named := named_config()) and not named.exists():
        fix = f"Check the path, or create it with `{command_for_user('add')}`."
        raise ConfigError(f"There is no config file {named}. {fix}")
    config = load(config_path(), (workspace or Path.cwd()).absolute(), os.environ)
    for warning in config.warnings:
        output.message(f"Warning: {warning}")
    return config


def check_enabled(config: Config, names: Sequence[str]) -> None:
    for name in names:
        if config.server(name).settings.disabled:
            raise ConfigError(f"{name} is disabled. Switch it on with `{config.command('enable', name)}`.")


def config_of_store() -> Config:
    """For commands that need only the store. Revoking a token must not have to wait until a config is mended."""
    from toolsift.config.files import read_text
    from toolsift.config.load import Config

    try:
        return load_config()
    except ConfigError as error:
        if not config_path().is_file() or _names_a_store(read_text(config_path())):
            raise ConfigError(f"{error} Nothing was done, since the config says which store to use.") from None
        return Config(config_path(), Path.cwd())


def _names_a_store(text: str) -> bool:
    """The text may not parse, and the key may be misspelt. A server called "storage" has an object for its value."""
    keys = re.findall(r"""(?<![\w/.-])(\w{4,7})["']?\s*+(?::\s*+(?!\{)|(?<=\s)["'])""", text)
    return bool(closest("store", keys, 0.8))


def open_store(config: Config) -> Store:
    from toolsift.config import paths
    from toolsift.store.store import Store

    return Store(config.store_url or paths.state_folder())


def with_workspace(
    config: Config,
    work: Callable[[Workspace], Awaitable[T]],
    *,
    watch: bool = False,
    stop_after_listing: bool = False,
    terminated: anyio.Event | None = None,
    store: Store | None = None,
) -> T:
    """Run a gateway in this process while `work` runs. SIGTERM sets `terminated` if given, or else ends it."""
    import anyio

    from toolsift.cli.signals import until_signalled
    from toolsift.gateway.workspace import open_workspace
    from toolsift.startup import open_gateway

    async def run() -> T:
        async with (
            open_gateway(opened) as gateway,
            open_workspace(gateway, config, watch=watch, stop_after_listing=stop_after_listing) as workspace,
        ):
            return await work(workspace)

    with store or open_store(config) as opened:
        return anyio.run(until_signalled, run, terminated)


def has_browser() -> bool:
    """Without a desktop, `webbrowser` would start a text browser, which few pages work in."""
    if any(os.environ.get(name) for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")):
        return True
    return sys.platform in ("darwin", "win32") and "SSH_CONNECTION" not in os.environ


def named_config() -> Path | None:
    named = click.get_current_context().meta.get("toolsift.config") or os.environ.get("TOOLSIFT_CONFIG")
    return Path(named).expanduser().absolute() if named else None
