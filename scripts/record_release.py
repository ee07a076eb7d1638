"""Record what a release offers and a home that it made, for tests/released to hold later versions to.

.venv/bin/python scripts/record_release.py COMMIT
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import anyio

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from released import saved_home, surface  # noqa: E402
from support.helpers import Home, ask, tool  # noqa: E402

CONFIG = """{
  // A comment, which every edit must keep.
  "mcpServers": {
    "shop": {
      "command": "shop-server",
      "env": {"SHOP_KEY": "${secret:SHOP_KEY}"},
      "exclude": ["delete_*"],
      "pin": ["list_orders"],
      "tools": {"refund": {"keywords": ["reimburse"], "arguments": {"currency": "EUR"}}}
    }
  },
  "profiles": {"reading": {"readOnly": true}},
  "results": {"maxTokens": 300},
  "log": {"arguments": true},
  "search": {"semantic": false},
}
"""
CURSOR = '{\n  "mcpServers": {\n    "notes": {"command": "notes-server", "env": {"BOOK": "café"}}\n  }\n}\n'
WORKFLOW = """--- Refund an order.
---@param order integer Its number
function undo(order)
  return shop.refund({ order = order }):await()
end
"""
ORDERS = [{"order": number, "product": "Sencha ☕"} for number in range(60)]


def list_shop(home, *more, refund="Refund an order."):
    order = {"order": {"type": "integer"}, "currency": {"type": "string", "enum": ["USD", "EUR"]}}
    tools = [
        tool("list_orders", "List the orders.", read_only=True),
        tool("refund", refund, order, ["order", "currency"], title="Refund"),
        tool("delete_shop", "Delete everything."),
        *more,
    ]
    orders = {"content": [{"type": "text", "text": json.dumps(ORDERS, ensure_ascii=False)}]}
    home.replay("shop", tools, results={"list_orders": orders}, instructions="Prices are in cents.")


async def store_a_result(home):
    async with home.client() as client:
        await ask(client, "search_tools", query="list orders")
        return re.search(r"r_[\w-]{16}", await ask(client, "call_tool", name="shop.list_orders"))[0]


def live_in(home):
    """Use toolsift as a user would. Returns what it handed out, which cannot be read back from the home."""
    saved_home.install_servers(home)
    files = {"toolsift/config.json": CONFIG, "toolsift/workflows/undo.lua": WORKFLOW, ".cursor/mcp.json": CURSOR}
    files["strict.json"] = '{"mcpServers": {"notes": {"command": "notes-server"}}, "approval": "strict"}\n'
    for name, text in files.items():
        (home.folder / name).parent.mkdir(exist_ok=True)
        (home.folder / name).write_text(text, "utf-8")
    home.run("secret", "set", "SHOP_KEY", stdin="not-a-real-key")
    home.replay("notes", [tool("read_note", "Read a note."), tool("burn_note", "Burn a note.")])
    list_shop(home)
    home.run("setup", "--client", "cursor", "--yes")
    home.run("refresh")

    added = [tool("ship", "Ship an order."), tool("export_customers", "Export the customers.")]
    list_shop(home, *added, refund="Refund an order, in other words.")
    home.run("refresh")
    home.run("approve", "shop.ship", "--yes")
    home.run("--config", "strict.json", "refresh")
    home.run("--config", "strict.json", "approve", "notes.read_note", "--yes")

    home.run("call", "shop.refund", "order=7")
    tokens = {
        "laptop": home.token("laptop"),
        "reader": home.token("reader", "--profile", "reading", "--expires", "30"),
        "lost": home.token("lost"),
    }
    home.run("token", "revoke", "lost")
    return {"tokens": tokens, "result": anyio.run(store_a_result, home)}


def main(commit):
    target = saved_home.RELEASES / commit
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        archive = subprocess.run(["git", "archive", commit, "src"], cwd=ROOT, check=True, stdout=subprocess.PIPE)
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
        sys.path.insert(0, str(folder / "src"))
        home = Home(folder / "home")
        home.env["PYTHONPATH"] = str(folder / "src")
        handed_out = live_in(home)
        shutil.rmtree(target, ignore_errors=True)
        saved_home.save(home, target / "home")
        (target / "handed-out.json").write_text(json.dumps(handed_out, indent=2) + "\n")
        (target / "surface.txt").write_text("\n".join(sorted(surface.facts(home, handed_out))) + "\n")
        assert Path(sys.modules["toolsift"].__file__).is_relative_to(folder), "another toolsift was imported"
    print(f"Recorded in {target.relative_to(ROOT)}.")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
