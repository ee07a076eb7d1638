"""Scripts give CPython's values, prints and calls, or fail having made no call that CPython would not."""

import asyncio
import random
from textwrap import indent

import pytest
from data.script_tools import SERVERS
from support.differential import compare, in_toolsift, read
from support.helpers import ROOT

CORPUS = {
    f"{file.stem}:{name}": (verdict, code)
    for file in sorted((ROOT / "tests" / "data" / "scripts").glob("*.txt"))
    for name, verdict, code in read(file)
}


@pytest.mark.parametrize("name", CORPUS)
def test_the_corpus(name):
    expected, code = CORPUS[name]
    verdict, details = compare(code)
    assert verdict == expected, details


class Writer:
    """Writes a script that nests generators, errors and deferred calls, and logs each step that it takes."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0
        self.generators = []

    def number(self):
        self.count += 1
        return self.count

    def items(self):
        source = self.random.choice(["range(3)", "[2, 0, 1]", "shared", *self.generators * 2])
        forms = ["{}", "{}", "(note(x) for x in {} if x != 1)", "itertools.islice({}, 2)", "map(note, {})"]
        forms += ["(a + b for a, b in zip({}, shared))", "(n for n, _ in enumerate({}, 1))"]
        return self.random.choice(forms).format(source)

    def block(self, depth, **where):
        return indent("\n".join(self.statement(depth - 1, **where) for _ in range(self.random.randint(1, 3))), "    ")

    def statement(self, depth, *, yields=False, loops=False):
        n, inside = self.number(), lambda **more: self.block(depth, **{"yields": yields, "loops": loops} | more)
        error = self.random.choice(["Own", "Sub", "ValueError", "Exception"])
        choices = [
            lambda: f"note({n})",
            lambda: f"if len(log) % 3 == {n % 3}: raise {error}('e{n % 2}')",
            lambda: f"log.append({self.random.choice(['sum', 'any', 'list', 'sorted'])}({self.items()}))",
        ]
        if yields:
            choices += [lambda: f"yield note({n})", lambda: f"yield {n}", lambda: f"yield from {self.items()}"]
        else:
            take = self.random.choice(["jobs.pop()", "jobs[0]", "asyncio.gather(*jobs[1:])", "next(iter(jobs))"])
            choices.append(lambda: f"jobs = [lab.write(n={n} + i) for i in range(3)]\nlog.append(await {take})")
        if loops:
            choices.append(lambda: f"if len(log) % 2: {self.random.choice(['break', 'continue'])}")
        if depth:
            choices += 2 * [
                lambda: f"for v{n} in {self.items()}:\n    note(v{n})\n{inside(loops=True)}",
                lambda: f"if len(log) % 2:\n{inside()}\nelse:\n{inside()}",
                lambda: f"try:\n{inside()}\nexcept {error} as e:\n    log.append(repr(e))\n{inside()}",
                lambda: f"w{n} = 0\nwhile (w{n} := w{n} + 1) < 3:\n{inside(loops=True)}\nelse:\n{inside()}",
            ]
            if not yields:
                choices.append(lambda: f"try:\n{inside()}\nfinally:\n    note({n})")
        return self.random.choice(choices)()

    def script(self):
        parts = ["class Own(Exception): pass", "class Sub(Own): pass", "log, shared = [], iter(range(40))"]
        parts.append("def note(value):\n    log.append(value)\n    return value")
        for name in "fg":
            parts.append(f"def {name}():\n    yield 1\n{self.block(2, yields=True)}")
            self.generators.append(f"{name}()")
        for _ in range(4):
            parts.append(f"try:\n{self.block(2)}\nexcept Exception as e:\n    log.append(repr(e))")
        return "\n".join([*parts, "await lab.write(log=log)"])


@pytest.mark.parametrize("seed", range(25))
def test_generated_scripts(seed):
    verdict, details = compare(code := Writer(seed).script())
    assert verdict == "same", f"{code}\n{details}"


def test_generated_patterns():
    chance, atoms = random.Random(1), ["a", "b", r"\d", r"\s", ".", "[ab]", "(a)", "(?:a|b1)", r"\w", "(b|)"]

    def pattern():
        parts = [
            chance.choice(atoms) + chance.choice(["", "", "*", "+", "?", "*?"]) for _ in range(chance.randint(1, 2))
        ]
        return chance.choice(["", "", "^", r"\b", "(?m)^"]) + "".join(parts) + chance.choice(["", "", "$", "(?=b)"])

    cases = [(pattern(), "".join(chance.choices("aab1 \n", k=6))) for _ in range(150)]
    uses = "re.findall(p, s), re.sub(p, '-', s), re.sub(p, '', s), re.split(p, s), (m := re.search(p, s)) and m.span()"
    verdict, details = compare(f"for p, s in {cases}:\n    print(p, repr(s), {uses})")
    assert verdict == "same", details


def test_generated_urls():
    chance, parts = random.Random(1), ["http", "FTP", "a", "80", *":/?#;@.%+ \té", "//", "://", ":", "/"]
    urls = [chance.choice(["", "http://"]) + "".join(chance.choices(parts, k=5)) for _ in range(300)]
    uses = "(p := urlparse(u)), urlsplit(u), repr([p.hostname, p.username, p.password])"
    verdict, details = compare(f"from urllib.parse import urlparse, urlsplit\nfor u in {urls}:\n    print({uses})")
    assert verdict == "same", details


def test_printed_rows_are_data_unless_they_are_used_as_text():
    code = (
        "rows = await lab.rows()\nassert 'error' not in rows\n"
        "print(f'{len(rows)} rows')\nchanged = await lab.rows(tuples=True)\nchanged.pop()\n"
        "[row['id'] for row in rows[:2]], (await lab.write(rows=rows))['rows'][0]['id'], str(changed).count('[')"
    )
    run = asyncio.run(in_toolsift(code))
    assert (run.value, run.printed) == ([[4, 5], 4, 4], "4 rows\n"), run.error


def test_batched_follows_the_newest_python():
    code = "list(itertools.batched((lab.write(n=n)['n'] for n in range(3)), 2))"
    assert asyncio.run(in_toolsift(code)).value == [[0, 1], [2]]


def test_the_comparison_notices_each_kind_of_difference(monkeypatch):
    answers = iter(range(9))
    monkeypatch.setitem(SERVERS["lab"], "write", lambda **_: next(answers))
    for use in ("n", "print(n)", "await lab.write(n=n)\nNone", "if n % 2:\n    await lab.write()\n    1 / 0"):
        answers = iter([0, 1, 1] if "%" in use else range(9))
        assert compare(f"n = await lab.write()\n{use}")[0] == "differs"
