"""Score keyword, semantic and hybrid ranking on questions whose right tools are known."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from toolsift.catalog.tool import Tool
from toolsift.errors import ConfigError
from toolsift.gateway.index import SearchIndex
from toolsift.measure.query_files import Question
from toolsift.text import count, quoted
from toolsift.view.view import View

_TRIED_WEIGHTS = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
_WORTHWHILE_MRR = 0.02
_ERRORS_SHOWN = 10

Case = tuple[Question, list[Tool]]
"""A query, and the tools that are right for it."""


@dataclass(frozen=True)
class Score:
    top1: float
    top5: float
    mrr: float


@dataclass(frozen=True)
class Miss:
    question: Question
    expected: list[Tool]
    rank: int | None
    """The place of the best right tool, from 1. It is None if none matched at all."""
    above: list[Tool]


@dataclass(frozen=True)
class Report:
    """The scores of one set of queries at each semantic weight, and its misses."""

    scored: int
    by_weight: dict[float, Score]
    """Only weight 0 is there if there is no model."""
    weight: float
    """The one in use, which the misses are for."""
    misses: list[Miss]

    @property
    def better_weight(self) -> float | None:
        best = max(self.by_weight, key=lambda weight: (self.by_weight[weight].mrr, -abs(weight - self.weight)))
        return best if self.by_weight[best].mrr >= self.by_weight[self.weight].mrr + _WORTHWHILE_MRR else None


def right_tools(view: View, questions: Sequence[Question], path: Path) -> list[Case]:
    """Leaves out the questions that no tool fits. A name that is not one tool's is an error: it would skew scores."""
    errors = []
    for question in questions:
        for name in question.expected:
            if len(found := _named(view, question, name)) != 1:
                errors.append((question.line, name, found))
    if errors:
        lines = [_explain(view, path, *error) for error in errors[:_ERRORS_SHOWN]]
        more = [f"And {count(len(errors) - len(lines), 'more name')}."] if len(errors) > len(lines) else []
        raise ConfigError("\n".join([*lines, *more]))
    answerable = [(q, [_named(view, q, name)[0] for name in q.expected]) for q in questions if q.expected]
    if not answerable:
        raise ConfigError(f"{path}: no query has an expected tool. Give each the id that it should find.")
    return answerable


def evaluate(index: SearchIndex, view: View, answerable: Sequence[Case], progress: Callable[[int], None]) -> Report:
    ranks: dict[float, list[int | None]] = defaultdict(list)
    misses, in_use = [], 0.0
    for number, (question, expected) in enumerate(answerable):
        progress(number)
        ranker, cosines = index.compare(view, question.query)
        in_use = 0.0 if cosines is None else view.config.settings.search.semantic_weight
        for weight in {0.0} if cosines is None else {*_TRIED_WEIGHTS, in_use}:
            ranked = ranker.rank(question.query, len(view.tools), cosines, weight).tools
            rank = next((place for place, tool in enumerate(ranked, 1) if tool in expected), None)
            ranks[weight].append(rank)
            if weight == in_use and rank != 1:
                misses.append(Miss(question, expected, rank, ranked[: min((rank or 6) - 1, 5)]))
    misses.sort(key=lambda miss: -(miss.rank or len(view.tools) + 1))
    return Report(len(answerable), {weight: _score(ranks[weight]) for weight in sorted(ranks)}, in_use, misses)


def _named(view: View, question: Question, name: str) -> list[Tool]:
    found = view.names.matches(name)
    return [tool for tool in found if tool.server == question.server] or found


def _score(ranks: list[int | None]) -> Score:
    reciprocals = [1 / rank if rank else 0 for rank in ranks]
    return Score(fmean(r == 1 for r in reciprocals), fmean(r >= 1 / 5 for r in reciprocals), fmean(reciprocals))


def _explain(view: View, path: Path, line: int, name: str, found: list[Tool]) -> str:
    candidates = " or ".join(tool.id for tool in (found or view.names.similar(name))[:3])
    hint = f"Did you mean {candidates}?" if candidates else f"Use an id that `{view.config.command('search')}` shows."
    return f"{path}, line {line}: {quoted(name)} names {'several tools' if found else 'no tool'}. {hint}"
