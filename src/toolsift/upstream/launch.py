"""Find the program of a server's command, and check that Windows can pass it its arguments."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from toolsift.config.address import Command
from toolsift.errors import UpstreamError
from toolsift.text import quoted, some


def windows_arguments(program: str, args: Sequence[str]) -> list[str]:
    """Windows runs a .cmd file such as npx through cmd.exe, which would act on some characters in its arguments."""
    if not program.lower().endswith((".cmd", ".bat")):
        return list(args)
    for position, arg in enumerate(args, 1):
        # An argument with white space gets quotes, inside which only % and the quote itself are special.
        special = '%"\r\n' if " " in arg or "\t" in arg else '%"\r\n&|<>^'
        if found := [
            character for character in special if character in arg and (character != "%" or arg.count("%") > 1)
        ]:
            raise UpstreamError(
                f"argument {position} holds {quoted(found[0])}, which cmd.exe would act on when it runs {program}. "
                'Pass the value through "env", or run the server with node or python directly'
            )
    return list(args)


def find_program(command: Command) -> str:
    if not command.cwd.is_dir():
        raise UpstreamError(f'its folder {command.cwd} does not exist. Create it, or correct "cwd"')
    has_folder = Path(command.program).name != command.program
    search_path = command.environment["PATH"]
    program = str(command.cwd / command.program) if has_folder else command.program
    # Beside npx.cmd lies a shell script called npx, which Windows cannot run.
    extensions = command.inherited.get("PATHEXT", ".exe;.cmd;.bat").split(";") if sys.platform == "win32" else []
    for candidate in (*(program + extension for extension in extensions), program):
        if found := shutil.which(candidate, path=search_path):
            return found

    missing = f"the command {quoted(command.program, 200)} was not found"
    if has_folder and os.path.isfile(command.cwd / command.program):  # noqa: PTH113
        raise UpstreamError(f"{command.program} is not executable. Run it through its interpreter, or chmod +x it")
    if " " in command.program and not command.args:
        raise UpstreamError(f'{missing}. Put only the program in "command", and the rest in "args"')
    places = str(command.cwd) if has_folder else some(list(dict.fromkeys(search_path.split(os.pathsep))), 20)
    raise UpstreamError(f'{missing}. Install it, or give its full path as "command". Looked in {places}')
