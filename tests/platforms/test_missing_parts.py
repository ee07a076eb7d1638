"""Some platforms have no wheel of a compiled package. toolsift installs there without it, and says what is missing."""

import json
import os
import re
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from support.helpers import ROOT, Home, ask, hit_ids, refusal, require, tool

OPTIONAL = ("onnxruntime", "stemmer", "lupa", "pydantic_monty", "toktok", "jsonpath_rfc9535")


class HomeWithoutOptionalParts(Home):
    @property
    def toolsift(self):
        return [str(self.folder / "venv" / "bin" / "python"), "-m", "toolsift"]


@pytest.fixture
def home(tmp_path):
    require(os.name == "posix", "symbolic links")
    venv.create(folder := tmp_path / "venv", symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not package.name.lower().startswith(OPTIONAL):
            (packages / package.name).symlink_to(package)
    return HomeWithoutOptionalParts(tmp_path)


@pytest.mark.anyio
async def test_all_else_works_and_each_missing_part_is_named(home):
    tools = [tool("refund", "Refunds ordered goods."), tool("ship", "Send a parcel.")]
    long = {"content": [{"type": "text", "text": json.dumps(list(range(20_000)))}]}
    home.configure({"shop": home.replay("shop", tools, results={"ship": long})})

    said = home.run("refresh").stderr
    assert "needs onnxruntime" in said and "keywords only" in said and "download" not in said
    assert "estimates" in home.run("audit").stderr
    assert "needs onnxruntime" in home.run("doctor").stdout
    async with home.client() as client:
        assert hit_ids(await ask(client, "search_tools", query="ordering")) == ["shop.refund"]
        assert "lupa" in await refusal(client, "execute_code", code="return 1", language="lua")
        assert "pydantic-monty" in await refusal(client, "execute_code", code="1", language="python")
        [stored] = set(re.findall(r"r_[\w-]{16}", await ask(client, "shop.ship")))
        assert "jsonpath-rfc9535" in await refusal(client, "read_result", id=stored, path="$[0]")
        assert "19999" in await ask(client, "read_result", id=stored, grep="19999")


@pytest.mark.parametrize(
    ("system", "machine", "release", "python", "left_out"),
    [
        ("linux", "x86_64", "6.8.0-22.1-generic", "3.14", ""),
        ("win32", "AMD64", "11", "3.14", ""),
        ("darwin", "arm64", "23.6.0", "3.14", ""),
        ("darwin", "arm64", "22.6.0", "3.13", ""),
        ("darwin", "x86_64", "24.6.0", "3.13", ""),
        ("darwin", "arm64", "22.6.0", "3.14", "onnxruntime"),
        ("darwin", "x86_64", "24.6.0", "3.14", "onnxruntime"),
        ("linux", "aarch64", "6.8.0", "3.15", "lupa onnxruntime pystemmer"),
    ],
)
def test_a_part_is_left_out_only_where_it_has_no_wheel(system, machine, release, python, left_out):
    platform = {"sys_platform": system, "platform_machine": machine, "platform_release": release}
    platform |= {"python_version": python, "python_full_version": f"{python}.0"}
    needs = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"])
    installed = {need.name for need in needs if not need.marker or need.marker.evaluate(platform)}

    assert {"lupa", "onnxruntime", "pystemmer"} - installed == set(left_out.split())
    assert len({"pystemmer", "snowballstemmer"} & installed) == 1
