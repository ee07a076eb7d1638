"""Judge whether the best hits are what a query asked for.

They are unrelated if they are on another subject altogether. They are near misses if they are close in meaning but
lack a telling word, as Slack's tools do for "send a Telegram message". `training/validate.py` checks the bars.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from toolsift.search.keywords import ExampleIndex, KeywordIndex
from toolsift.search.query import Query, stand_ins
from toolsift.search.vectors import Cosines
from toolsift.search.words import runs, terms

_UNRELATED_COSINE, _UNTUNED_UNRELATED_COSINE = 0.4, 0.35
_LENIENT_BAR, _STRICT_BAR = 0.7, 1.2
"""For a hit without examples, which often lacks the query's words though it is right, and for one with them."""
_EXAMPLE_COVERAGE = 0.6
"""The most that a word counts as covered if only a tool's examples have it."""
_SHORT_QUERY_TERMS, _SHORT_QUERY_WORDS = 5, 8


@dataclass(frozen=True)
class Fit:
    """The evidence for a query's best hits."""

    query: Query
    rows: Sequence[int]
    """The hits, best first. There is at least one."""
    keywords: KeywordIndex
    examples: ExampleIndex
    cosines: Cosines | None

    @cached_property
    def unrelated(self) -> bool:
        share = max(index.share_of_words(self.query, self.rows[0]) for index in (self.keywords, self.examples))
        if self.cosines is None:
            return share <= 0.5
        bar = _UNRELATED_COSINE if self.cosines.tuned else _UNTUNED_UNRELATED_COSINE
        return share < 1 and max(map(self.cosines.best, self.rows)) < bar

    @cached_property
    def near_miss(self) -> bool:
        # A whole sentence has names and values that no tool has, and another model's cosines have another range.
        short = len(self.query.words) <= _SHORT_QUERY_TERMS and len(self.query.text.split()) <= _SHORT_QUERY_WORDS
        if not (short and self.cosines and self.cosines.tuned):
            return False
        return not any(self._fits(row, self.cosines) for row in self.rows)

    def _fits(self, row: int, cosines: Cosines) -> bool:
        strictness = 1 if self._has_unknown_name else float(self.examples.trust[row])
        bar = _LENIENT_BAR + strictness * (_STRICT_BAR - _LENIENT_BAR)
        return cosines.best(row) + self._coverage(row) >= bar

    @cached_property
    def _has_unknown_name(self) -> bool:
        """A capitalised word that no tool has is mostly a product that the user has no server for."""
        names = (run for run in runs(self.query.text)[1:] if run[0].isupper() and not run.isupper())
        asked = (term for name in names for term in terms(name)[:1] if term in self.query.words)
        return not all(map(self.keywords.tools_with, asked))

    def _coverage(self, row: int) -> float:
        """The share of the query's words that the tool has. Rare words count for more, and faint matches for less."""
        words, rarity = self.query.words, self.keywords.rarity
        covered = sum(rarity(word) * self._strength(word, row) for word in words)
        return covered / sum(map(rarity, words)) if words else 0

    def _strength(self, word: str, row: int) -> float:
        """From 0 to 1: how plainly the tool has the word, or one that stands in for it."""
        return max(
            most * min(index.score(term, row) / self.keywords.rarity(term), 1)
            for index, most in ((self.keywords, 1.0), (self.examples, _EXAMPLE_COVERAGE))
            for term in stand_ins(word)
        )
