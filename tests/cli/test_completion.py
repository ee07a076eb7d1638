"""Shell completion, in a real bash."""

import os
import shlex
import shutil
import subprocess
import sysconfig

import pytest
from support.helpers import require, tool


def completions(home, line):
    """What Tab offers at the end of `line`, by way of the function that the script registers."""
    require(os.name == "posix" and shutil.which("bash"), "bash and POSIX paths")
    words = line.split(" ")
    script = f"""
        eval "$(toolsift completion bash)"
        [[ $(complete -p toolsift) =~ -F\\ ([a-z_]+) ]]
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        "${{BASH_REMATCH[1]}}" toolsift
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    env = home.env | {"PATH": sysconfig.get_path("scripts") + os.pathsep + home.env["PATH"]}
    done = subprocess.run(["bash", "-c", script], env=env, cwd=home.folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_commands_and_servers_complete_and_nothing_starts(home):
    server = home.replay("notes", [tool("echo")])
    home.configure({"notes": server | {"unknown": 1}, "news": server, "files": server})
    assert completions(home, "toolsift doc") == ["doctor"]
    for command in ("remove", "enable", "disable", "refresh", "login", "logout"):
        assert completions(home, f"toolsift {command} n") == ["notes", "news"], command
    assert completions(home, "toolsift remove notes ") == ["news", "files"]
    assert not home.events("notes", "start")


def test_a_named_config_is_used_and_a_missing_or_broken_one_is_silent(home):
    (home.folder / "other.json").write_text('{"servers": {"elsewhere": {}}} // a comment')
    assert completions(home, "toolsift remove --config other.json ") == ["elsewhere"]
    assert completions(home, "toolsift remove ") == []
    home.config.write_text("{broken")
    assert completions(home, "toolsift remove ") == []


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_their_own_script(home, shell):
    assert f"_TOOLSIFT_COMPLETE={shell}_complete" in home.run("completion", shell).stdout
