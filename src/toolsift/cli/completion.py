"""Shell completion: the script that sets it up, and the names that it offers."""

from typing import Any

import click

from toolsift.cli.common import config_path
from toolsift.errors import ConfigError


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes Tab complete commands and servers.

    \b
    bash, in ~/.bashrc:  eval "$(toolsift completion bash)"
    zsh, in ~/.zshrc:    eval "$(toolsift completion zsh)"
    fish, once:          toolsift completion fish > ~/.config/fish/completions/toolsift.fish
    """
    from click.shell_completion import BashComplete, FishComplete, ZshComplete

    completer = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}[shell]
    script = completer(context.find_root().command, {}, "toolsift", "_TOOLSIFT_COMPLETE").source()
    click.echo(script.encode())  # It is written as bytes, since no shell wants Windows' line ends.


def server_names(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from toolsift.config.load import servers_key

    document, given = _document(context), context.params.get(parameter.name or "")
    names = _keys(document.get(servers_key(document)), start)
    return [name for name in names if not (isinstance(given, tuple) and name in given)]


def profile_names(context: click.Context, _: click.Parameter, start: str) -> list[str]:
    return _keys(_document(context).get("profiles"), start)


def _document(context: click.Context) -> dict[str, Any]:
    """Parsed but not loaded: loading looks up secrets, and a press of Tab must not open the keychain."""
    from toolsift.config import jsonc
    from toolsift.config.files import read_text

    with context.scope(cleanup=False):
        path = config_path()
    try:
        document = jsonc.parse(read_text(path), str(path)).value
    except (ConfigError, OSError):
        return {}
    return document if isinstance(document, dict) else {}


def _keys(section: object, start: str) -> list[str]:
    return [key for key in section if key.startswith(start) and key.isprintable()] if isinstance(section, dict) else []
