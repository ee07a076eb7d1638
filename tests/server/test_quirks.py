"""Whichever half of a result a client shows its model, nothing is lost and nothing is said twice."""

import json

import pytest

from toolsift.catalog.results import text_block, text_of, with_note
from toolsift.server.quirks import result_for

DATA = {"rows": [1, 2]}
TEXT_ONLY, STRUCTURED_ONLY = ["gemini-cli-mcp-client", "opencode"], ["claude-code", "codex-mcp-client"]


def result(*texts, structured=DATA):
    return {"content": list(map(text_block, texts)), "structuredContent": structured}


@pytest.mark.parametrize("client", [*TEXT_ONLY, *STRUCTURED_ONLY, "another"])
def test_for_every_client(client):
    for copy in (result(json.dumps(DATA, indent=2)), result("tea", structured={"content": "tea"})):
        assert result_for(client, copy) == copy
    assert result_for(client, result()) == result('{"rows":[1,2]}')
    noted = result_for(client, with_note(result(), "Mind."))
    assert noted == result('{"rows":[1,2]}', "[toolsift] Mind.", structured=DATA | {"[toolsift]": "Mind."})


def test_halves_that_differ_are_joined_in_the_one_that_is_shown():
    sent = result("Only the first page.", json.dumps(DATA))
    assert result_for("another", sent) == sent
    for client in STRUCTURED_ONLY:
        assert result_for(client, sent)["structuredContent"] == DATA | {"[text]": "Only the first page."}
    for client in TEXT_ONLY:
        assert text_of(result_for(client, result("Two rows."))) == 'Two rows.\n{"rows":[1,2]}'
        assert result_for(client, sent) == sent


@pytest.mark.parametrize("client", [*TEXT_ONLY, "another"])
def test_a_picture_is_not_given_as_text(client):
    picture = [{"type": "image", "data": "aGk=", "mimeType": "image/png"}]
    sent = {"content": picture, "structuredContent": {"content": picture}}
    assert result_for(client, sent) == sent
