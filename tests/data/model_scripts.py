"""Forty scripts as a model writes them, each with its answer. They were written before the engine: do not edit them."""

# fmt: off
# ruff: noqa: E501
ORDERS = [
    {
        "id": n,
        "customer_id": n % 3 + 1,
        "total": n * 10.0,
        "status": "refunded" if n % 4 == 0 else "paid",
        "created_at": f"2024-0{(n + 3) // 4}-{n + 10}T09:30:00Z",
    }
    for n in range(1, 13)
]
CUSTOMERS = {
    1: {"id": 1, "name": "Acme", "email": "ops@acme.example", "address": {"country": "US"}},
    2: {"id": 2, "name": "Birch", "email": "hi@birch.example", "address": {"country": "DE"}},
    3: {"id": 3, "name": "Cedar", "email": None, "address": {"country": "US"}},
}
ISSUES = [
    {"number": 1, "title": "Crash on login", "state": "open", "labels": ["bug", "auth"], "body": "See #3 and #4"},
    {"number": 2, "title": "Add dark mode", "state": "open", "labels": ["feature"], "body": None},
    {"number": 3, "title": "Login is slow", "state": "closed", "labels": ["bug"], "body": "Since v1.2.3"},
    {"number": 4, "title": "Typo in docs", "state": "open", "labels": ["docs", "bug"], "body": "Fixes #1"},
]


def list_orders(page=1, per_page=5, status=None):
    found = [order for order in ORDERS if status in (None, order["status"])]
    pages = -(-len(found) // per_page)
    orders = found[(page - 1) * per_page : page * per_page]
    return {"orders": orders, "total_pages": pages, "next_page": page + 1 if page < pages else None}


def get_customer(customer_id):
    if customer_id not in CUSTOMERS:
        raise LookupError(f"No customer {customer_id}")
    return CUSTOMERS[customer_id]


API = {
    "shop": {
        "list_orders": list_orders,
        "get_customer": get_customer,
        "export_stock": lambda: 'sku,name,count\nA1,"Bolt, small",4\nB2,Nut,0\n',
    },
    "github": {
        "list_issues": lambda state=None: [issue for issue in ISSUES if state in (None, issue["state"])],
        "add_comment": lambda number, body: {"number": number, "body": body},
    },
}

SCRIPTS = {}


def script(name, answer, code, printed=""):
    SCRIPTS[name] = (code.lstrip("\n"), answer, printed)


script("paging_until_no_next", {"count": 12, "revenue": 780.0}, """
orders = []
page = 1
while page is not None:
    resp = await shop.list_orders(page=page)
    orders.extend(resp["orders"])
    page = resp.get("next_page")
return {"count": len(orders), "revenue": round(sum(o["total"] for o in orders), 2)}
""")
script("paging_with_count", 12, """
import itertools
seen = 0
for page in itertools.count(1):
    batch = (await shop.list_orders(page=page))["orders"]
    if not batch:
        break
    seen += len(batch)
seen
""")
script("gather_pages", 780.0, """
import asyncio
first = await shop.list_orders(page=1)
rest = await asyncio.gather(*[shop.list_orders(page=p) for p in range(2, first["total_pages"] + 1)])
sum(o["total"] for r in [first, *rest] for o in r["orders"])
""")
script("gather_with_exceptions", {"ok": ["Acme", "Birch"], "failed": [9]}, """
import asyncio
ids = [1, 9, 2]
results = await asyncio.gather(*(shop.get_customer(customer_id=i) for i in ids), return_exceptions=True)
ok = [r["name"] for r in results if not isinstance(r, Exception)]
failed = [i for i, r in zip(ids, results) if isinstance(r, Exception)]
return {"ok": ok, "failed": failed}
""")
script("forgotten_await", ["Crash on login", "Add dark mode", "Typo in docs"], """
issues = github.list_issues(state="open")
[i["title"] for i in issues]
""")
script("forgotten_await_in_helper", 12, """
def fetch_all():
    out, page = [], 1
    while True:
        data = shop.list_orders(page=page)
        out += data["orders"]
        if not data["next_page"]:
            return out
        page += 1

len(fetch_all())
""")
script("thread_pool_map", 780.0, """
from concurrent.futures import ThreadPoolExecutor

def fetch(page):
    return shop.list_orders(page=page)["orders"]

with ThreadPoolExecutor(max_workers=4) as pool:
    pages = list(pool.map(fetch, range(1, 4)))
return sum(o["total"] for p in pages for o in p)
""")
script("thread_pool_as_completed", {"1": "Acme", "2": "Birch", "9": "error"}, """
import concurrent.futures

names = {}
with concurrent.futures.ThreadPoolExecutor(max_workers=8) as ex:
    futures = {ex.submit(shop.get_customer, customer_id=i): i for i in (1, 2, 9)}
    for fut in concurrent.futures.as_completed(futures):
        try:
            names[futures[fut]] = fut.result()["name"]
        except Exception:
            names[futures[fut]] = "error"
names
""")
script("statistics", {"mean": 65.0, "median": 65.0, "stdev": 36.06}, """
import statistics
totals = [o["total"] for o in (await shop.list_orders(per_page=100))["orders"]]
{"mean": statistics.mean(totals), "median": statistics.median(totals), "stdev": round(statistics.stdev(totals), 2)}
""")
script("counter", [["bug", 3], ["auth", 1]], """
from collections import Counter
issues = await github.list_issues()
Counter(label for i in issues for label in i["labels"]).most_common(2)
""")
script("defaultdict_and_get_as_key", {"best": 1, "ranked": [1, 3, 2]}, """
from collections import defaultdict
spend = defaultdict(float)
for o in (await shop.list_orders(per_page=50))["orders"]:
    spend[o["customer_id"]] += o["total"]
return {"best": max(spend, key=spend.get), "ranked": sorted(spend, key=spend.get, reverse=True)}
""")
script("regex_references", {"1": [3, 4], "4": [1]}, r"""
import re
pattern = re.compile(r"#(\d+)")
refs = {}
for issue in await github.list_issues():
    if found := pattern.findall(issue.get("body") or ""):
        refs[issue["number"]] = list(map(int, found))
refs
""")
script("regex_sub_with_function", ["Since v2.2.3", "1"], r"""
import re
body = (await github.list_issues(state="closed"))[0]["body"]
m = re.search(r"v(?P<major>\d+)\.\d+", body, re.IGNORECASE)
bumped = re.sub(r"v(\d+)", lambda x: f"v{int(x.group(1)) + 1}", body)
return bumped, m.group("major")
""")
script("recent_dates", [9, 10, 11, 12], """
from datetime import datetime, timedelta, timezone
cutoff = datetime(2024, 3, 31, tzinfo=timezone.utc) - timedelta(days=30)
data = await shop.list_orders(per_page=100)
[o["id"] for o in data["orders"] if datetime.fromisoformat(o["created_at"].replace("Z", "+00:00")) >= cutoff]
""")
script("by_month", {"2024-01": 100.0, "2024-02": 260.0, "2024-03": 420.0}, """
import datetime
months = {}
for o in (await shop.list_orders(per_page=100))["orders"]:
    key = datetime.datetime.strptime(o["created_at"], "%Y-%m-%dT%H:%M:%SZ").strftime("%Y-%m")
    months[key] = months.get(key, 0) + o["total"]
dict(sorted(months.items()))
""")
script("age_in_days", {"old": True, "first": "2024-01-11"}, """
from datetime import date, datetime, timezone
order = (await shop.list_orders())["orders"][0]
age = datetime.now(timezone.utc) - datetime.fromisoformat(order["created_at"])
return {"old": age.days > 30, "first": date.fromisoformat(order["created_at"][:10])}
""")
script("try_except", ["Acme", "failed: No customer 7"], """
out = []
for cid in [1, 7]:
    try:
        c = await shop.get_customer(customer_id=cid)
    except Exception as e:
        out.append(f"failed: {e}")
    else:
        out.append(c["name"])
return out
""")
script("retry_with_sleep", {"tries": 3, "value": None}, """
import asyncio
tries = 0

async def with_retry(fn, attempts=3, **kwargs):
    global tries
    for attempt in range(attempts):
        tries += 1
        try:
            return await fn(**kwargs)
        except Exception:
            await asyncio.sleep(0.001 * 2 ** attempt)
    return None

value = await with_retry(shop.get_customer, customer_id=99)
{"tries": tries, "value": value}
""")
script("asyncio_run_main", None, '''
import asyncio
import json

async def main():
    """Count the open issues."""
    issues = await github.list_issues(state="open")
    print(json.dumps({"open": len(issues)}, indent=2))

if __name__ == "__main__":
    asyncio.run(main())
''', printed='{\n  "open": 3\n}\n')
script("asyncio_run_value", "Birch", """
import asyncio

async def main() -> str:
    customer = await shop.get_customer(customer_id=2)
    return customer["name"]

asyncio.run(main())
""")
script("next_with_default", [2, None], """
issues = await github.list_issues()
dark = next(i for i in issues if "dark" in i["title"].lower())
missing = next((i for i in issues if i["number"] == 50), None)
return [dark["number"], missing]
""")
script("itemgetter", [12, 11, 10], """
from operator import itemgetter
orders = (await shop.list_orders(per_page=100))["orders"]
orders.sort(key=itemgetter("total"), reverse=True)
[o["id"] for o in orders[:3]]
""")
script("del_keys", [{"id": 1, "name": "Acme"}], """
customer = await shop.get_customer(customer_id=1)
del customer["address"]
if "email" in customer:
    del customer["email"]
rows = [None, customer]
del rows[0]
rows
""")
script("printed_table", None, """
orders = (await shop.list_orders(per_page=2))["orders"]
print(f"{'ID':<4}{'Total':>10}")
print("-" * 14)
for n, o in enumerate(orders, 1):
    print(f"{n:<4}{o['total'] * 100:>10,.2f}")
print("share", f"{1 / 3:.1%}", sep=": ")
""", printed="ID       Total\n--------------\n1     1,000.00\n2     2,000.00\nshare: 33.3%\n")
script("groupby", {"paid": 9, "refunded": 3}, """
from itertools import groupby
orders = sorted((await shop.list_orders(per_page=100))["orders"], key=lambda o: o["status"])
{status: len(list(group)) for status, group in groupby(orders, key=lambda o: o["status"])}
""")
script("join_with_customers", {"US": 560.0, "DE": 220.0}, """
orders = (await shop.list_orders(per_page=100))["orders"]
ids = sorted({o["customer_id"] for o in orders})
customers = dict(zip(ids, await asyncio.gather(*[shop.get_customer(customer_id=i) for i in ids])))
by_country = {}
for o in orders:
    country = customers[o["customer_id"]].get("address", {}).get("country", "?")
    by_country.setdefault(country, 0)
    by_country[country] += o["total"]
by_country
""")
script("semaphore", ["Acme", "Birch", "Cedar"], """
import asyncio
sem = asyncio.Semaphore(2)

async def name_of(cid):
    async with sem:
        return (await shop.get_customer(customer_id=cid))["name"]

return await asyncio.gather(*map(name_of, [1, 2, 3]))
""")
script("create_task", [3, 12], """
import asyncio
issues_task = asyncio.create_task(github.list_issues(state="open"))
orders_task = asyncio.create_task(shop.list_orders(per_page=100))
issues = await issues_task
orders = await orders_task
len(issues), len(orders["orders"])
""")
script("dataclass", [{"id": 4, "total": 40.0, "tags": []}], """
from dataclasses import dataclass, field, asdict
from typing import List

@dataclass
class Refund:
    id: int
    total: float
    tags: List[str] = field(default_factory=list)

data = await shop.list_orders(status="refunded")
refunds = [Refund(o["id"], o["total"]) for o in data["orders"]]
[asdict(r) for r in refunds if r.total < 50]
""")
script("csv_text", ["Bolt, small"], """
import csv, io
text = await shop.export_stock()
[row["name"] for row in csv.DictReader(io.StringIO(text)) if int(row["count"]) > 0]
""")
script("sets", {"all": ["auth", "bug", "docs", "feature"], "only_open": 3, "shared": ["bug"]}, """
opened, closed = await asyncio.gather(github.list_issues(state="open"), github.list_issues(state="closed"))
a = {l for i in opened for l in i["labels"]}
b = set().union(*(i["labels"] for i in closed))
return {"all": sorted(a | b), "only_open": len(a - b), "shared": a & b}
""")
script("write_loop", ["Triaged #1: CRASH ON LOGIN", "Triaged #4: TYPO IN DOCS"], """
done = []
for issue in await github.list_issues(state="open"):
    if "bug" not in issue["labels"]:
        continue
    r = await github.add_comment(number=issue["number"], body="Triaged #{}: {}".format(issue["number"], issue["title"].upper()))
    done.append(r["body"])
done
""")
script("call_by_id", "Cedar has no email", """
c = await call("shop.get_customer", {"customer_id": 3})
if not c["email"]:
    return "%s has no email" % c["name"]
return c["email"]
""")
script("async_generator_paging", 9, """
async def all_orders(**filters):
    page = 1
    while page:
        data = await shop.list_orders(page=page, **filters)
        for order in data["orders"]:
            yield order
        page = data["next_page"]

paid = [o async for o in all_orders(status="paid")]
len(paid)
""")
script("chunks_generator", [["Acme", "Birch"], ["Cedar"]], """
def chunks(items, size):
    for i in range(0, len(items), size):
        yield items[i:i + size]

names = []
for batch in chunks([1, 2, 3], 2):
    found = await asyncio.gather(*[shop.get_customer({"customer_id": i}) for i in batch])
    names.append([c["name"] for c in found])
names
""")
script("heapq_and_math", {"top": [12, 11], "pages": 3, "p90": 110.0}, """
import heapq, math
orders = (await shop.list_orders(per_page=100))["orders"]
totals = sorted(o["total"] for o in orders)
return {
    "top": [o["id"] for o in heapq.nlargest(2, orders, key=lambda o: o["total"])],
    "pages": math.ceil(len(orders) / 5),
    "p90": totals[math.floor(0.9 * len(totals))],
}
""")
script("markdown_report", "# Open\n- Add dark mode (feature)\n- Crash on login (auth, bug)\n- Typo in docs (bug, docs)", r"""
issues = await github.list_issues(state="open")
lines = ["# Open"]
for i in sorted(issues, key=lambda i: (i["title"].casefold(), -i["number"])):
    lines.append(f"- {i['title']} ({', '.join(sorted(i['labels'], key=str.lower))})")
"\n".join(lines)
""")
script("flatten_and_copy", {"id": 2, "name": "Birch", "email": "hi@birch.example", "address.country": "DE"}, """
import copy
from typing import Any, Optional

def flatten(d: dict[str, Any], prefix: Optional[str] = None) -> dict:
    out = {}
    for k, v in d.items():
        key = f"{prefix}.{k}" if prefix else k
        out = {**out, **(flatten(v, key) if isinstance(v, dict) else {key: v})}
    return out

flatten(copy.deepcopy(await shop.get_customer(customer_id=2)))
""")
script("timed_reduce", {"total": 150.0, "timed": True}, """
import time
from functools import reduce
start = time.time()
orders = (await shop.list_orders())["orders"]
total = reduce(lambda acc, o: acc + o["total"], orders, 0)
assert total > 0, "no orders"
result = {"total": total, "timed": time.time() - start >= 0}
result
""")
script("explore_shape", None, """
import json
data = await shop.list_orders(per_page=1)
print(type(data).__name__, list(data.keys()))
if isinstance(data, str):
    data = json.loads(data)
first, *_ = data["orders"]
print(json.dumps(first, sort_keys=True, default=str)[:45])
""", printed="dict ['orders', 'total_pages', 'next_page']\n" + '{"created_at": "2024-01-11T09:30:00Z", "custo\n')
