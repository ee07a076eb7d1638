"""`toolsift skill`."""

import re
import sys

import pytest
from ruamel.yaml import YAML
from support.helpers import tool

from toolsift.catalog import token_count
from toolsift.cli import main


def front_matter(text):
    return YAML(typ="safe").load(text.split("---\n")[1])


def test_the_skill_is_installed_kept_current_checked_and_removed(home):
    servers = {"shop": home.replay("shop", [tool("t")]) | {"description": 'Tea: "orders" # and more'}}
    home.configure(servers | {"notes": home.replay("notes", [tool("t")])}, search={"semantic": False})
    files = [home.folder / place / "skills" / "toolsift" / "SKILL.md" for place in (".agents", ".claude")]
    assert home.run("skill", "install").stdout.splitlines() == list(map(str, files))
    text = home.run("skill", "show").stdout
    assert [file.read_text("utf-8") for file in files] == [text] * 2
    head = front_matter(text)
    assert head.keys() == {"name", "description", "metadata"} and head["name"] == "toolsift"
    assert 'notes, shop (Tea: "orders" # and more).' in head["description"] and not any(f.is_symlink() for f in files)

    files[0].write_text(f"{text}My own advice.\n", "utf-8")
    home.run("disable", "notes")
    assert "notes" not in front_matter(files[1].read_text("utf-8"))["description"]
    home.configure({"by-hand": servers["shop"]}, search={"semantic": False})
    home.run("search", "t")
    assert "by-hand" in (edited := files[0].read_text("utf-8")) and edited.endswith("My own advice.\n")

    files[1].write_text("Someone else's skill.")
    checks = [
        (check["status"], check["detail"]) for check in home.json("doctor")["checks"] if check["check"] == "skill"
    ]
    assert [status for status, _ in checks] == ["ok", "warning"] and "toolsift skill install" in checks[1][1]
    assert "was not written by toolsift" in home.run("skill", "install", code=1).stderr
    home.run("skill", "remove")
    assert not files[0].parent.exists() and files[1].read_text() == "Someone else's skill."


@pytest.mark.skipif(sys.platform == "win32", reason="needs a symbolic link")
def test_it_is_removed_where_one_folder_of_skills_links_to_the_other(home):
    (shared := home.folder / ".agents").mkdir()
    (home.folder / ".claude").symlink_to(shared)
    home.run("skill", "install")
    home.run("skill", "remove")
    assert not list(shared.rglob("SKILL.md"))


def test_it_stays_small_with_any_number_of_servers_and_names_only_real_options(home):
    home.configure({f"server-{n}": {"command": "x", "description": "Does many things. " * 9} for n in range(300)})
    text = home.run("skill", "show").stdout
    assert token_count.exact([text])[0] <= 700 and len(description := front_matter(text)["description"]) <= 1_024
    assert re.search(r"server-0, .* and \d+ more\.$", description)
    for command, rest in re.findall(r"toolsift (search|describe|call|run|result)(.*)", text):
        known = {word for option in main.commands[command].params for word in option.opts}
        assert set(re.findall(r"--[a-z-]+", rest)) <= known
