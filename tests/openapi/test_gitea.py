"""A real Gitea, through the six tools alone."""

import base64
import json

import httpx2
import pytest
from support.gitea import gitea
from support.helpers import ask, hit_ids, refusal

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

PAGING = """
for number in range(2, 13):
    gitea.issueCreateIssue(owner="tester", repo="notes", title=f"Issue {number}")
titles, page = [], 1
while batch := gitea.issueListIssues(owner="tester", repo="notes", limit=5, page=page):
    titles += [issue["title"] for issue in batch]
    page += 1
{"pages": page - 1, "titles": len(set(titles))}
"""


async def test_a_repository_a_file_an_issue_an_attachment_and_paging(semantic_home):
    home = semantic_home
    with gitea(home.folder / "gitea") as server:
        added = home.run("add", "gitea", "--openapi", f"{server.url}/swagger.v1.json")
        assert "gitea: 467 tools" in added.stdout and '{"AuthorizationHeaderToken":' in added.stderr
        entry = json.loads(home.config.read_text())["mcpServers"]["gitea"]
        entry["credentials"] = {"AuthorizationHeaderToken": "token ${GITEA_TOKEN}"}
        home.configure({"gitea": entry})
        home.env["GITEA_TOKEN"] = server.token
        home.run("refresh")

        async with home.client() as client:
            assert len((await client.list_tools()).tools) == 6
            repository = {"owner": server.user, "repo": "notes"}

            async def do(query, tool, /, **arguments):
                assert f"gitea.{tool}" in hit_ids(await ask(client, "search_tools", query=query))
                return await ask(client, "call_tool", name=f"gitea.{tool}", arguments=arguments)

            await do("create a repository", "createCurrentUserRepo", name="notes", auto_init=True)
            file = repository | {"filepath": "docs/a b.md"}
            await do(
                "create a file in a repository", "repoCreateFile", **file, content=base64.b64encode(b"# Hi").decode()
            )
            assert await do("get a raw file", "repoGetRawFile", **file) == "# Hi"
            issue = json.loads(await do("create an issue", "issueCreateIssue", **repository, title="Zoë", body="Text"))
            assert (issue["title"], issue["body"]) == ("Zoë", "Text")

            data = b"\x89PNG\0\xff"
            picture = {"filename": "shot.png", "base64": base64.b64encode(data).decode()}
            arguments = repository | {"index": issue["number"], "attachment": picture}
            attached = json.loads(await do("create an issue attachment", "issueCreateIssueAttachment", **arguments))
            download = httpx2.get(attached["browser_download_url"], trust_env=False)
            assert (attached["name"], download.content) == ("shot.png", data)

            paged = await ask(client, "execute_code", code=PAGING)
            assert json.JSONDecoder().raw_decode(paged)[0] == {"pages": 3, "titles": 12}
            for limit in (1, 11):  # the larger page is stored, and only previewed
                arguments = repository | {"limit": limit}
                listed = await ask(client, "call_readonly_tool", name="gitea.issueListIssues", arguments=arguments)
                assert 'call again with {"page":2}' in listed
            missing = await refusal(client, "call_tool", name="gitea.repoGet", arguments=repository | {"repo": "none"})
            assert missing.startswith("HTTP 404 Not Found\n{")
