"""The tools that the scripts in `scripts/` call: small, fixed data behind interfaces modelled on real servers'.

Each docstring is what a model is told about a tool's answer. Writes change nothing, since the calls are compared.
"""

# ruff: noqa: E501, N805
import json
import sqlite3
from contextlib import closing

PEOPLE = ["ada", "björn", "chen", "dara", "eli"]
TITLES = ["Crash on login", "Add dark mode", "Login is slow", "Typo in docs", "Export to CSV fails", "Upgrade to v2"]
LABELS = [["bug", "auth"], ["feature"], ["bug"], ["docs"], []]


def stamp(n):
    return f"2025-{n % 11 + 1:02}-{n * 7 % 27 + 1:02}T{n * 5 % 24:02}:{n * 13 % 60:02}:00Z"


ISSUES = [
    {
        "number": n,
        "title": f"{TITLES[n % 6]} ({n % 4})",
        "state": "closed" if n % 3 == 0 else "open",
        "user": {"login": PEOPLE[n % 5]},
        "assignee": None if n % 4 == 0 else {"login": PEOPLE[n * 2 % 5]},
        "labels": [{"name": name} for name in LABELS[n % 5]],
        "comments": n % 4,
        "body": None if n % 7 == 0 else f"See #{n // 2 + 1} and https://ex.org/d/{n}?tab=a+b.\n\nSince v1.{n}.0 @ada\n",
        "created_at": stamp(n),
        "closed_at": f"2025-12-{n % 27 + 1:02}T08:00:00Z" if n % 3 == 0 else None,
    }
    for n in range(1, 46)
]
FILES = {
    "/project/README.md": "# Shop\n\nA small shop. See [docs](docs/api.md).\n\n## Install\n\n    pip install shop\n",
    "/project/package.json": json.dumps({"name": "shop", "version": "1.4.2", "dependencies": {"zod": "^3.2.1"}}),
    "/project/config.yaml": "name: shop\nreplicas: 2\nenv:\n  DEBUG: false\n  REGION: eu\nports: [80, 443]\n",
    "/project/pyproject.toml": '[project]\nname = "shop"\nversion = "1.4.2"\ndependencies = ["httpx>=0.27"]\n',
    "/project/src/app.py": "import os\n\n\ndef main():\n    # TODO: retry\n    return os.name\n",
    "/project/src/util.py": "def add(a, b):\n    return a + b  # FIXME(chen): overflow\n",
    "/project/data/sales.csv": "date,region,product,units,price\n"
    + "".join(f'{stamp(n)[:10]},{"NSE"[n % 3]},"Bolt, {n % 4}",{n % 9},{n * 1.25:.2f}\n' for n in range(30)),
    "/project/logs/app.log": "".join(
        f"{stamp(n)} {['INFO', 'WARN', 'ERROR'][n % 7 % 3]} GET /api/{n % 4} {200 + n % 5 // 4 * 300} {n * 17}ms\n"
        for n in range(40)
    ),
}
LEADS = [
    (
        n,
        f"Lead {n}",
        f"{PEOPLE[n % 5]}@Ex{n % 3}.org" if n % 6 else None,
        ["new", "won", "lost"][n % 3],
        n * 99.5,
        stamp(n),
    )
    for n in range(1, 31)
]


def page_of(items, page, size):
    return items[(page - 1) * size : page * size]


def found(table, key, noun):
    if key not in table:
        raise LookupError(f"{noun} not found: {key}")
    return table[key]


class Github:
    def list_issues(owner: str, repo: str, state: str = "all", page: int = 1, per_page: int = 30):
        """{number: int, title: str, state: "open"|"closed", user: {login: str}, assignee: {login: str}|null, labels: {name: str}[], comments: int, body: str|null, created_at: str, closed_at: str|null}[]"""
        return page_of([issue for issue in ISSUES if state in ("all", issue["state"])], page, per_page)

    def get_issue(owner: str, repo: str, issue_number: int):
        """One issue, as in list_issues. An unknown number is an error."""
        return found({issue["number"]: issue for issue in ISSUES}, issue_number, "Issue")

    def list_commits(owner: str, repo: str, page: int = 1, per_page: int = 30):
        """{sha: str, author: str, date: str, message: str, additions: int, deletions: int}[]"""
        commits = [
            {"sha": f"{n * 2654435761:040x}"[::-1], "author": PEOPLE[n % 5], "date": stamp(n)}
            | {"message": f"{['fix', 'feat(ui)', 'docs'][n % 3]}: {TITLES[n % 6]} (#{n})", "additions": n * 3}
            | {"deletions": n % 11}
            for n in range(1, 41)
        ]
        return page_of(commits, page, per_page)

    def add_issue_comment(owner: str, repo: str, issue_number: int, body: str):
        """{id: int, html_url: str}"""
        return {"id": 900 + issue_number, "html_url": f"https://ex.org/{owner}/{repo}/issues/{issue_number}#c"}

    def update_issue(owner: str, repo: str, issue_number: int, state: str = "", labels: list = (), title: str = ""):
        """{number: int, state: str}"""
        return {"number": issue_number, "state": state or "open"}


class Filesystem:
    def search_files(path: str, pattern: str = ""):
        """{content: str}, with one full path on each line. The pattern is a part of a name."""
        return {"content": "\n".join(name for name in FILES if name.startswith(path) and pattern.strip("*") in name)}

    def read_text_file(path: str):
        """{content: str}. A missing file is an error."""
        return {"content": found(FILES, path, "File")}

    def write_file(path: str, content: str):
        """{content: str}"""
        return {"content": f"Successfully wrote to {path}"}


class Sqlite:
    def read_query(query: str):
        """object[], one for each row. The table is leads(id, name, email or null, status, value, created_at)."""
        with closing(sqlite3.connect(":memory:")) as database:
            database.row_factory = sqlite3.Row
            database.execute("CREATE TABLE leads(id, name, email, status, value, created_at)")
            database.executemany("INSERT INTO leads VALUES (?, ?, ?, ?, ?, ?)", LEADS)
            return [dict(row) for row in database.execute(query)]

    def write_query(query: str):
        """{affected_rows: int}[]"""
        return [{"affected_rows": 1}]


class Slack:
    def get_channel_history(channel_id: str, limit: int = 10, cursor: str = ""):
        """{messages: {user: str, text: str, ts: str, reactions?: {name: str, count: int}[]}[], next_cursor: str|null}"""
        start = int(cursor or 0)
        messages = [
            {
                "user": PEOPLE[n % 5],
                "text": f"{TITLES[n % 6]} &amp; <@U{n % 3}> 🎉",
                "ts": f"{1741400000 + n * 9000}.01",
            }
            | ({"reactions": [{"name": "eyes", "count": n}]} if n % 3 else {})
            for n in range(25)
        ]
        return {
            "messages": messages[start : start + limit],
            "next_cursor": str(start + limit) * (start + limit < 25) or None,
        }

    def post_message(channel_id: str, text: str):
        """{ok: bool, ts: str}"""
        return {"ok": True, "ts": "1750000000.01"}


class Gcal:
    def list_events(time_min: str = "", time_max: str = ""):
        """{items: {id: str, summary: str, start: {dateTime: str}, end: {dateTime: str}, attendees: {email: str}[]}[]}"""
        events = [
            {
                "id": f"e{n}",
                "summary": TITLES[n % 6],
                "attendees": [{"email": f"{who}@ex.org"} for who in PEOPLE[: n % 5]],
            }
            | {"start": {"dateTime": f"2025-03-{n // 2 + 5:02}T{9 + n % 5:02}:00:00+01:00"}}
            | {"end": {"dateTime": f"2025-03-{n // 2 + 5:02}T{10 + n % 5:02}:30:00+01:00"}}
            for n in range(16)
        ]
        return {"items": [each for each in events if time_min <= each["start"]["dateTime"] <= (time_max or "9")]}

    def create_event(summary: str, start: str, end: str, attendees: list = ()):
        """{id: str}"""
        return {"id": "e99"}


class Memory:
    def read_graph():
        """{entities: {name: str, entityType: str, observations: str[]}[], relations: {from: str, to: str, relationType: str}[]}"""
        return {
            "entities": [{"name": who, "entityType": "person", "observations": TITLES[: len(who)]} for who in PEOPLE],
            "relations": [{"from": PEOPLE[n], "to": PEOPLE[n // 2], "relationType": "reports_to"} for n in range(1, 5)],
        }

    def create_entities(entities: list):
        """{entities: object[]}"""
        return {"entities": entities}


class Lab:
    def write(**arguments):
        return arguments

    def rows(tuples: bool = False):
        """Text, as Python prints a list of rows."""
        return str([row[:3] if tuples else {"id": row[0], "name": row[1], "email": row[2]} for row in LEADS[3:7]])

    def fail(**arguments):
        raise LookupError("It failed.")


SERVERS = {
    kind.__name__.lower(): {name: tool for name, tool in vars(kind).items() if not name.startswith("_")}
    for kind in (Github, Filesystem, Sqlite, Slack, Gcal, Memory, Lab)
}
