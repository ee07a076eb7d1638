"""Whatever a server prints, its call gets an answer or an error, and the connection lives on."""

import base64
import json

import pytest
from support.helpers import Home, ask, refusal, text
from support.servers.misbehaving_control import pid_of, reply, stdio_server

pytestmark = pytest.mark.anyio


def saying(words):
    return reply('{"content":[{"type":"text","text":"' + words + '"}]}')


def nested(depth):
    return reply('{"content":[],"structuredContent":' + '{"a":' * depth + "1" + "}" * depth + "}")


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return Home(tmp_path_factory.mktemp("pipes"))


@pytest.fixture(scope="module")
async def shared_client(home):
    # With a time-out, a lost reply fails its test and does not hang it.
    servers = {"s": stdio_server(home, "s") | {"timeout": 20}, "chatty": stdio_server(home, "chatty", banner=True)}
    home.configure(servers, results={"maxTokens": 0})
    async with home.client() as client:
        yield client


@pytest.fixture
async def client(shared_client):
    before = await pid_of(shared_client, "s")
    yield shared_client
    assert await pid_of(shared_client, "s") == before


async def test_a_banner_between_messages_is_skipped_and_logged(client, home):
    assert await pid_of(client, "chatty") == await pid_of(client, "chatty")
    assert any("chatty" in line and "[INFO] ready" in line for line in home.log.splitlines())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        pytest.param("Loading... " + saying("ok"), "ok", id="noise before"),
        pytest.param(saying("ok") + "done.", "ok", id="noise after"),
        pytest.param('\x1b[2K\r{"step": 1} {oops ' + saying("ok") + "\r", "ok", id="noise with braces"),
        pytest.param("\xef\xbb\xbf" + saying("ok"), "ok", id="byte order mark"),
        pytest.param("\xff\xfe\x00\n" + saying("ok"), "ok", id="binary line"),
        pytest.param(saying("caf\xe9"), "caf\ufffd", id="bad UTF-8"),
        pytest.param(saying(r"\ud83d\ude00 cut \ud83d"), "\U0001f600 cut \ufffd", id="lone surrogate"),
        pytest.param(saying("a\xe2\x80\xa8b"), "a\u2028b", id="Unicode line separator"),
        pytest.param(saying("a\tb"), "a\tb", id="unescaped tab"),
        pytest.param(f"[{saying('ok')}]", "ok", id="batch"),
        pytest.param(saying("ok").replace('"jsonrpc":"2.0",', ""), "ok", id="no version"),
        pytest.param(saying("ok").replace("$ID", '"$ID"'), "ok", id="id as a string"),
        pytest.param(saying("ok") + "\n" + saying("again"), "ok", id="answered twice"),
        pytest.param(saying("other").replace("$ID", "987654") + "\n" + saying("ok"), "ok", id="unknown id"),
        pytest.param('{"jsonrpc":"2.0","id":$ID,"method":"odd"}\n' + saying("ok"), "ok", id="request with that id"),
        pytest.param('{"jsonrpc":"2.0","method":7}\n' + saying("ok"), "ok", id="invalid notice"),
        pytest.param(reply("null"), "", id="null result"),
        pytest.param(reply("{}"), "", id="empty result"),
        pytest.param(reply('"ok"'), "ok", id="result is a string"),
        pytest.param(reply('{"content":"ok"}'), "ok", id="content is a string"),
        pytest.param(reply('{"content":{"type":"text","text":"ok"}}'), "ok", id="content is one block"),
        pytest.param(reply('{"content":[{"text":"ok"},7]}'), "ok\n7", id="blocks with no type"),
        pytest.param(reply('{"content":[{"type":"text","text":{"a":1}}]}'), '{"a":1}', id="text is an object"),
        pytest.param(reply('{"rows":[1]}'), '{"rows":[1]}', id="no content"),
        pytest.param(reply('{"structuredContent":{"n":NaN}}'), '{"n":null}', id="NaN"),
        pytest.param(reply('{"content":["ok"],"isError":null,"_meta":3}'), "ok", id="odd flags"),
        pytest.param(reply('{"content":["ok"]},"error":null'), "ok", id="null error"),
    ],
)
async def test_a_sloppy_reply_still_arrives(client, line, expected):
    assert await ask(client, "s.write", do="raw", line=line) == expected


@pytest.mark.parametrize(
    "line",
    [
        '{"jsonrpc":"2.0","id":$ID,"error":"disk full"}',
        '{"jsonrpc":"2.0","id":$ID,"error":{"code":"ENOSPC","message":"disk full"}}',
        '{"jsonrpc":"2.0","id":$ID,"error":{"code":-32000,"message":"disk full"}}',
        reply('{"content":"disk full","isError":"true"}'),
    ],
)
async def test_a_sloppy_error_keeps_its_words(client, line):
    assert "disk full" in await refusal(client, "s.write", do="raw", line=line)


async def test_long_lines_arrive_whole(client):
    png = base64.b64encode(bytes(range(256)) * 1_200).decode()
    blocks = [{"type": "image", "data": png, "mimeType": "image/png"}, {"type": "text", "text": "$PAD"}]
    line = reply(json.dumps({"content": blocks}))
    result = await client.call_tool("s.write", {"do": "raw", "line": line, "padding": 200_000})
    assert result.content[0].data == png and text(result) == "x" * 200_000


@pytest.mark.parametrize("line", [saying("$PAD"), '{"result":{"content":"$PAD"},"jsonrpc":"2.0","id":$ID}'])
async def test_a_reply_over_the_size_limit_fails_only_its_call(client, line):
    assert "64 MiB" in await refusal(client, "s.write", do="raw", line=line, padding=64 * 2**20)


async def test_a_reply_over_the_nesting_limit_fails_only_its_call(client):
    result = await client.call_tool("s.write", {"do": "raw", "line": nested(190)})
    assert json.dumps(result.structured_content).count("{") == 190
    for line in (nested(210), nested(50_000), "noise " + nested(210), nested(210).replace("[]", '["\xff"]')):
        assert "nested" in await refusal(client, "s.write", do="raw", line=line)


@pytest.mark.parametrize("line", ["a warning\n", "no newline"])
async def test_a_flood_on_stderr_does_not_stall_the_server(client, line):
    assert "flood_stderr" in await ask(client, "s.write", do="flood_stderr", line=line)
