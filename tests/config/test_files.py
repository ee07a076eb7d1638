"""Reading, parsing and replacing files."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolsift.config import jsonc, jsonc_edit
from toolsift.config.edit import editing
from toolsift.config.files import write_atomically
from toolsift.config.load import from_text
from toolsift.errors import ConfigError

TEXTS = st.text('ab/*,]}"\\ é', max_size=6)
VALUES = st.recursive(
    st.none() | st.integers() | TEXTS, lambda v: st.lists(v) | st.dictionaries(TEXTS, v), max_leaves=8
)
OBJECTS = st.dictionaries(TEXTS, VALUES, max_size=4)


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_an_edited_file_keeps_its_encoding_and_its_mark(tmp_path, monkeypatch, encoding, mark):
    monkeypatch.setenv("TOOLSIFT_HOME", str(tmp_path))
    (path := tmp_path / "config.json").write_bytes(f'{mark}{{"budget": 1}} // é\r\n'.encode(encoding))
    with editing(path, tmp_path, {}) as draft:
        draft.set_setting("budget", value=2)
    assert path.read_bytes() == f'{mark}{{"budget": 2}} // é\r\n'.encode(encoding)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(OBJECTS, OBJECTS, st.sampled_from(["\n", ' // "x,]\n', ' /* ", */\xa0\r\n']))
def test_members_are_edited_among_comments_and_the_rest_stays(servers, changes, line_end):
    text = json.dumps({"before": servers, "servers": servers}, indent=1)[:-1].replace("\n", line_end) + ",}"
    edited = jsonc_edit.with_members(text, ["servers"], changes)
    kept = {name: value for name, value in (servers | changes).items() if name not in changes or value is not None}
    assert jsonc.parse(edited, "").value == {"before": servers, "servers": kept}
    assert edited.startswith(text[: text.index('"servers"')])


@pytest.mark.parametrize("text", ["[,]", "[1,,]", "[NaN]", '["a\nb",]', '["\\ud800"]', "[1] /*", "[" * 130 + "]" * 130])
def test_what_is_not_jsonc_is_refused_with_its_line(text):
    with pytest.raises(ConfigError, match="file, line 2"):
        jsonc.parse(f"// a comment\n{text}", "file")


@pytest.mark.parametrize(
    ("name", "text"), [("config.toml", "[mcp_servers.a]"), ("opencode.json", '{"mcp": {"a": {}}}')]
)
def test_a_clients_own_file_is_to_be_imported_and_not_rewritten(tmp_path, name, text):
    with pytest.raises(ConfigError, match=f"`toolsift import .*{name}"):
        from_text(text, tmp_path / name, tmp_path, {})


def test_a_replace_is_tried_again_and_clears_what_a_killed_one_left(tmp_path, monkeypatch):
    (tmp_path / ".[a].json.toolsift-left").touch()
    (tmp_path / ".[a].json.swp").touch()
    refusals, replace = [PermissionError()] * 2, Path.replace

    def refusing(draft, target):
        if refusals:
            raise refusals.pop()
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", refusing)
    write_atomically(tmp_path / "[a].json", b"new")
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"[a].json": b"new", ".[a].json.swp": b""}
