"""How well a model chose under each way of offering tools, and which way to recommend."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from toolsift.catalog.tool import Json

Outcome = Literal[
    "right", "wrong tool", "invalid call", "no call", "out of turns", "cut off", "overflow", "endpoint error"
]

_AS_GOOD = 0.05
"""A way that is right this much less often than the best is taken to be as good."""
_SURELY_CUT = 0.4
"""A share of our estimate. No tokenizer or template makes a list this short, so the server must have cut it."""


@dataclass(frozen=True)
class Setup:
    """One way of offering tools."""

    label: str
    mode: str
    detail: str | None = None
    """None leaves the config's, which then bears only on pinned tools."""
    suggests: bool = False

    @property
    def config(self) -> Json:
        return {"mode": self.mode} | ({"detail": self.detail} if self.detail else {})


SETUPS = (
    Setup("direct, full", "direct", "full"),
    Setup("direct, lite", "direct", "lite"),
    Setup("search", "search"),
    Setup("search, suggested", "search", suggests=True),
)


@dataclass
class Trial:
    """One query's conversation."""

    line: int
    query: str
    expected: list[str]
    outcome: Outcome = "no call"
    called: list[str] = field(default_factory=list)
    """The tools that it called with valid arguments."""
    detail: str = ""
    """The last error, or what the model said in place of a call."""
    turns: int = 0
    prompts: list[int | None] = field(default_factory=list)
    """The tokens of each request that was answered, where the server counted them."""
    seconds: float = 0.0

    @property
    def prompt_tokens(self) -> int | None:
        return sum(filter(None, self.prompts)) if self.prompts and all(self.prompts) else None


@dataclass
class Run:
    """All the queries in one setup."""

    setup: Setup
    list_tokens: int = 0
    """This is our estimate, and not the server's count."""
    trials: list[Trial] = field(default_factory=list)
    status: Literal["scored", "overflow", "failed"] = "scored"
    reason: str = ""
    """Why it has no score."""

    @property
    def right(self) -> int:
        return sum(trial.outcome == "right" for trial in self.trials)

    @property
    def share(self) -> float:
        return self.right / len(self.trials)

    @property
    def turns(self) -> float:
        return fmean(trial.turns for trial in self.trials)

    @property
    def seconds(self) -> float:
        return fmean(trial.seconds for trial in self.trials)

    @property
    def prompt_tokens(self) -> float | None:
        counted = [tokens for trial in self.trials if (tokens := trial.prompt_tokens)]
        return fmean(counted) if counted else None

    @property
    def seems_cut(self) -> bool:
        """Some servers silently drop what does not fit their window, and count only the rest."""
        counted = [tokens for trial in self.trials for tokens in trial.prompts if tokens]
        return bool(counted) and max(counted) < self.list_tokens * _SURELY_CUT


def recommended(runs: Sequence[Run]) -> Run | None:
    """The cheapest of those that do about as well as the best. None if the model was never right."""
    scored = [run for run in runs if run.status == "scored" and run.right]
    best = max((run.share for run in scored), default=0)
    good = [run for run in scored if best - run.share <= _AS_GOOD + 1e-9]
    # A count that is missing or too low must not make a long list look cheap.
    counted = all(run.prompt_tokens and not run.seems_cut for run in good)

    def cost(run: Run) -> float:
        return (run.prompt_tokens or 0) if counted else run.list_tokens * run.turns

    return min(good, key=lambda run: (cost(run), -run.share), default=None)
