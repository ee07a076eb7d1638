"""Plain functions as tools."""

import asyncio
import contextvars
import dataclasses
import datetime
import enum
import sqlite3
import threading
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import pytest
from pydantic import BaseModel, Field, field_validator

from toolsift import Toolbox, ToolIndex

if TYPE_CHECKING:
    from decimal import Decimal

pytestmark = pytest.mark.anyio
USER = contextvars.ContextVar("user")
UNSET = object()


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


class Guest(BaseModel):
    name: str

    @field_validator("name")
    @classmethod
    def _capitalised(cls, name):
        if not name.istitle():
            raise ValueError("start it with a capital")
        return name


@dataclasses.dataclass
class Booking:
    day: datetime.date
    guests: list[str]


async def book(
    day: "datetime.date",
    /,
    guests: list[Guest],
    size: Size = Size.SMALL,
    *,
    schema: Annotated[int, Field(ge=1, description="The seating plan.")] = 1,
    _id: Literal["a", "b"] = Field("a", description="The room."),
    note=UNSET,
) -> Booking:
    """Book a table.

    More about it.
    """
    assert isinstance(size, Size) and schema >= 1 and note is UNSET
    return Booking(day + datetime.timedelta(days=1), [guest.name + _id for guest in guests])


@pytest.fixture
async def box(inside):
    async with Toolbox({"search": {"semantic": False}}, mode="direct") as box:
        yield box


async def test_a_signature_becomes_a_schema_and_arguments_become_its_types(box):
    box.add("local", [book])
    [definition] = [own for own in await box.definitions("mcp") if own["name"] == "local__book"]
    declared = definition["inputSchema"]["properties"]
    assert definition["description"] == "Book a table.\n\nMore about it."
    assert declared.keys() == {"day", "guests", "size", "schema", "_id", "note"}
    assert set(definition["inputSchema"]["required"]) == {"day", "guests"}
    assert (declared["schema"]["description"], declared["_id"]["description"]) == ("The seating plan.", "The room.")
    assert "-> {day" in (await box.call("search_tools", {"query": "table"})).text

    given = {"day": datetime.date(2030, 1, 31), "guests": [{"name": "Ada"}], "size": "large"}
    assert (await box.call("local.book", given)).value == {"day": "2030-02-01", "guests": ["Adaa"]}
    assert (await box.call("local.book", given | {"_id": "b"})).value["guests"] == ["Adab"]
    for wrong, says in [
        ({"day": "soon"}, "day"),
        ({"guests": [{"name": "ada"}]}, "guests.0.name: Value error, start it with a capital"),
        ({"schema": 0}, "schema"),
        ({"colour": "red"}, "colour"),
    ]:
        result = await box.call("local.book", given | wrong)
        assert result.is_error and "nothing was run" in result.text and says in result.text


async def test_values_and_exceptions(box):
    async def stream():
        yield 1

    values = {
        "digits": ("42", "42", "42"),
        "none": (None, "null", None),
        "empty": ("", "", ""),
        "object": ({"result": "é"}, '{"result":"é"}', {"result": "é"}),
        "set": ({1}, "[1]", [1]),
        "generator": ((n for n in range(2)), "[0,1]", [0, 1]),
        "stream": (stream(), "[1]", [1]),
        "foreign": (range, "<class 'range'>", "<class 'range'>"),
    }

    def give(kind: str) -> "Decimal":
        return values[kind][0]

    box.add("local", [give])
    for kind, (_, text, value) in values.items():
        result = await box.call("local.give", {"kind": kind})
        assert (result.is_error, result.text, result.value) == (False, text, value), kind
    failed = await box.call("local.give", {"kind": "other"})
    assert (failed.is_error, failed.text) == (True, "KeyError: 'other'")


async def test_methods_callables_and_partials_whose_bound_values_stay_hidden(box):
    def query(database: sqlite3.Connection, text: str, *, key: str, **more: int) -> list:
        """Run a query."""
        return [text, key, more]

    class Counter:
        """Count up."""

        def __call__(self, by: int = 1):
            return by

        async def reset(self):
            return 0

    box.add("local", [partial(query, None, key="a-private-key"), Counter(), Counter().reset])
    listed = await box.definitions("anthropic")
    assert "a-private-key" not in str(listed)
    assert {own["name"]: own["description"] for own in listed if "local" in own["name"]} == {
        "local__query": "Run a query.",
        "local__Counter": "Count up.",
        "local__reset": "",
    }
    forged = await box.call("local.query", {"text": "t", "key": "forged", "n": 1})
    assert forged.value == ["t", "a-private-key", {"n": 1}]
    assert [(await box.call(name)).value for name in ("local.Counter", "local.reset")] == [1, 0]


async def test_sync_functions_run_side_by_side_with_the_callers_context(box):
    both = threading.Barrier(2, timeout=30)

    def meet():
        both.wait()
        return USER.get()

    async def as_user(name):
        USER.set(name)
        return (await box.call("local.meet")).value

    box.add("local", [meet])
    assert await asyncio.gather(as_user("a"), as_user("b")) == ["a", "b"]


async def test_what_cannot_be_a_tool_is_refused_whole_and_a_known_name_is_replaced(box):
    def query(database: sqlite3.Connection): ...
    def price(amount: "Decimal"): ...
    def version():
        return 1

    box.add("local", [version])
    for functions, error, says in [
        ([book, query], TypeError, "database of query.*functools.partial"),
        ([price], TypeError, "amount of price"),
        ([lambda: 1], TypeError, "def"),
        ([{"name": "a"}], TypeError, "plain functions"),
        (book, TypeError, "list of functions"),
        ([book, book], ValueError, "Two of the functions"),
    ]:
        with pytest.raises(error, match=says):
            box.add("local", functions)
    assert (await box.call("local.book")).text.startswith("There is no tool")

    def version():
        return 2

    box.add("local", [version])
    assert (await box.call("local.version")).value == 2


def test_an_index_takes_functions_whatever_their_types():
    def query(database: sqlite3.Connection, statement: "Decimal"):
        """Ask the warehouse."""

    index = ToolIndex(semantic=False)
    index.add("local", [book, query])
    assert [hit.definition for hit in index.search("seating plan")] == [book]
    assert [hit.definition for hit in index.search("statement")] == [query]
