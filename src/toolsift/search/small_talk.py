"""Tell a turn that only keeps a conversation going from one that asks for something.

A ranking alone cannot: in a large catalog, some tool is about "continue" or has "yes" in its description. A list of
words tells the plainest turns. With the default model, small talk also has a vector, which competes with the tools'.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from toolsift.search.model import unit
from toolsift.search.words import terms

if TYPE_CHECKING:
    from toolsift.search.keywords import Scores

_WORDS = """
    yes yeah yep yup no nope nah not never ok okay alright sure fine right wrong exactly indeed absolutely definitely
    certainly correct agree agreed disagree maybe perhaps probably either neither both same other another else one ones
    thanks thank thx ty cheers appreciate welcome sorry apologies mistake oops pardon worries problem mind
    hi hello hey bye goodbye morning afternoon evening night later soon yet now today again still already anyway
    good great nice cool perfect awesome excellent lovely brilliant wonderful amazing interesting fair bad better
    hmm hm huh oh ah ugh wow lol haha well very really much lot more less enough too quite rather bit
    go ahead proceed continue carry keep going try retry repeat wait hold stop leave skip done doing got
    sounds looks seems works makes sense mean meant say said think thought understand know see like want need
    first second third last next previous sec moment minute up out way thing idea question any anything nothing
    before after shorter longer simply simpler explain tell
    don didn doesn isn wasn won ll ve re d m
"""
_TURNS = (
    "thanks, that's great",
    "yes, go ahead",
    "no, never mind",
    "hello, how are you?",
    "sorry, I don't understand",
    "what do you think?",
    "say that again more simply",
    "wait a moment",
    "goodbye for now",
    "haha, that's funny",
    "are you sure?",
    "I'm tired",
)


def is_small_talk(message: str) -> bool:
    """Whether it has no word that could be the subject of a request."""
    return _terms().issuperset(terms(message))


def small_talk_vector(embed: Callable[[str], Scores]) -> Scores:
    """What typical turns have in common."""
    first, *others = map(embed, _TURNS)
    return unit(sum(others, first))


@cache
def _terms() -> frozenset[str]:
    return frozenset(terms(_WORDS))
