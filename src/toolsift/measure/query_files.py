"""Read queries and their right tools from JSON Lines, a JSON list or CSV, as people and spreadsheets save them."""

import csv
import io
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer

from toolsift import limits
from toolsift.catalog.names import squashed
from toolsift.catalog.tool import as_object, as_text
from toolsift.config import jsonc
from toolsift.config.files import read_bytes
from toolsift.errors import ConfigError

logger = logging.getLogger(__name__)

# Unicode, and what Excel saves as "CSV" on Western Windows. With more to choose from, short files are often misread.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_FENCE = re.compile(r"(?<![^\r\n])[ \t]*```\w*[ \t]*(?![^\r\n])")
_QUERY_COLUMNS = ("query", "queries", "question", "prompt", "search")
_EXPECTED_COLUMNS = (re.compile(r"expected(tools?|ids?)?\d*"), re.compile(r"tools?(ids?|names?)?\d*"))
_BETWEEN_NAMES = re.compile(r"[|;,\r\n]")
_DELIMITERS = ",;\t|"
_HEADER_ROWS = 20
_JSON_SHAPE = 'Write each as {"query": "list issues", "expected": ["github.list_issues"]}.'
_CSV_SHAPE = 'Start with a header row that has the columns "query" and "expected".'


@dataclass(frozen=True)
class Question:
    line: int
    query: str
    expected: list[str]
    """Any of them is a hit. None at all means that no tool fits."""
    server: str = ""
    """Where the expected tools are, if their names do not say."""


def read_questions(path: Path) -> list[Question]:
    decoded = charset_normalizer.from_bytes(read_bytes(path), cp_isolation=_ENCODINGS).best()
    if decoded is None:
        raise ConfigError(f'{path} is not UTF-8 or UTF-16 text. Save it as UTF-8, which Excel calls "CSV UTF-8".')
    if not decoded.encoding.startswith("utf"):
        logger.warning(
            "%s is not UTF-8, so it is read as %s. If that is wrong, save it as UTF-8.", path, decoded.encoding
        )
    text = _FENCE.sub("", str(decoded).lstrip("\ufeff"))  # A model's answer is often saved with its Markdown fence.
    start = jsonc.skip_blank(text, 0)
    questions = list(_from_json(text, path) if text[start : start + 1] in ("{", "[") else _from_csv(text, path))
    for question in questions:
        if not 0 < len(question.query) <= limits.QUERY_CHARS:
            raise ConfigError(f"{path}, line {question.line}: a query needs 1 to {limits.QUERY_CHARS:,} characters.")
    if not questions:
        raise ConfigError(f"{path} has no queries. Add a row for each, with the tool that it should find.")
    return questions


def _from_json(text: str, path: Path) -> Iterator[Question]:
    values = list(jsonc.parse_sequence(text, str(path)))
    if len(values) == 1 and isinstance(wrapped := as_object(values[0][1]).get("queries"), list):
        values = [(values[0][0], value) for value in wrapped]
    for line, value in values:
        fields = {squashed(key): item for key, item in as_object(value).items()}
        query = next((fields[key] for key in _QUERY_COLUMNS if key in fields), None)
        expected = next((list(fields.values())[at] or [] for at in _expected_among(list(fields))), None)
        expected = _names(expected) if isinstance(expected, str) else expected
        if not (isinstance(query, str) and isinstance(expected, list) and all(isinstance(n, str) for n in expected)):
            raise ConfigError(f"{path}, line {line}: this is not a query with its expected tools. {_JSON_SHAPE}")
        yield Question(
            line, " ".join(query.split()), [name.strip() for name in expected], as_text(fields.get("server"))
        )


def _expected_among(names: list[str]) -> list[int]:
    """Beside "expected", a column called "tools" is something else, such as the candidates."""
    found = ([at for at, name in enumerate(names) if column.fullmatch(name)] for column in _EXPECTED_COLUMNS)
    return next(filter(None, found), [])


def _from_csv(text: str, path: Path) -> Iterator[Question]:
    """The header decides the delimiter: it is the one that makes the right columns appear."""
    for delimiter in _DELIMITERS:
        rows = _rows(text, delimiter, path)
        for _, row in islice(rows, _HEADER_ROWS):
            header = list(map(squashed, row))
            query_at = next((at for at, name in enumerate(header) if name in _QUERY_COLUMNS), None)
            expected_at = _expected_among(header)
            if query_at is not None and expected_at:
                return _questions(rows, header, query_at, expected_at, path)
    raise ConfigError(f"{path} is neither JSON Lines nor a CSV file with a header. {_CSV_SHAPE}")


def _questions(
    rows: Iterator[tuple[int, list[str]]], header: list[str], query_at: int, expected_at: list[int], path: Path
) -> Iterator[Question]:
    for line, row in rows:
        if list(map(squashed, row)) == header:  # Two files were joined.
            continue
        if any(row[len(header) :]):
            raise ConfigError(
                f"{path}, line {line}: this row has more cells than the header. "
                "Put quotes around a query that holds the delimiter, and | between expected tools."
            )
        if len(row) <= min(expected_at):
            raise ConfigError(f'{path}, line {line}: this row has no "expected" cell. Add one, or close its quote.')
        cells = row + [""] * len(header)
        expected = [name for at in expected_at for name in _names(cells[at])]
        server = cells[header.index("server")] if "server" in header else ""
        yield Question(line, " ".join(cells[query_at].split()), expected, server)


def _rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text.rstrip("\x1a"), newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]) and not (cells[0].startswith("#") and not any(cells[1:])):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ConfigError(f"{path}, line {line}: {error}. Look for a quote that is never closed.") from None


def _names(cell: str) -> list[str]:
    """A cell may hold several, also as a list that pandas or JSON wrote."""
    return [name for part in _BETWEEN_NAMES.split(cell) if (name := part.strip().strip("[]\"' "))]
