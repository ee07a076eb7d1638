"""Tell the tools that destroy something, and the queries that ask for that.

`destructiveHint` alone does not say: it is the protocol's default, and servers put it on clicks and edits too.
"""

import re

from toolsift.catalog.tool import Tool
from toolsift.search.query import Query
from toolsift.search.words import runs, split_identifier, terms

_DESTROYING = (
    "delete del remove rm drop destroy erase purge wipe clear truncate prune flush trash uninstall revoke kill"
)
_ALSO_ASKING = """abort ban bin cancel clean cleanup close deletion detach discard dismiss dispose ditch eliminate empty
erasure evict expire forget gone invalidate junk kick lose nuke obsolete removal reset retire retract rid scrap shut
stop strip tear teardown terminate throw toss undo unwanted withdraw"""
_ASKING_PHRASES = re.compile(
    r"\b(?:(?:take|takes|taking|get|pull|cut)\b.{0,60}\b(?:off|out|down|away|back)|no longer|any ?more|start over"
    r"|(?:can|must|has to|have to) go|(?:do not|don.?t) (?:need|want)|un(?!til|der|read|i|less|known)[a-z]{3,})\b",
    re.IGNORECASE,
)
_VERBS = frozenset(_DESTROYING.split())
_ASKING = frozenset(terms(f"{_DESTROYING} {_ALSO_ASKING}"))
_OTHER_VERBS = frozenset(("add", "create", "get", "list", "set", "update", "restore", "drag"))
"""`get_trash` and `add_or_remove_label` do not simply destroy."""
_ALSO_NOUNS = frozenset(("list", "set", "update"))
"""After the verb they are what it destroys, as in `delete_task_list`."""


def is_destructive(tool: Tool) -> bool:
    """By its name; or, if its server marks it so, by the first word of its description."""
    words = split_identifier(tool.name).split()
    if tool.annotations.get("destructiveHint") is True:
        opening = (word.lower() for word in runs(tool.description[:40])[:2])
        words += [word for word in opening if not word.endswith("ly")][:1]
    at = next((at for at, word in enumerate(words) if word in _VERBS or word.removesuffix("s") in _VERBS), None)
    if at is None or tool.read_only:
        return False
    return _OTHER_VERBS.isdisjoint(words[:at]) and (_OTHER_VERBS - _ALSO_NOUNS).isdisjoint(words[at:])


def asks_to_destroy(query: Query) -> bool:
    # The words as typed count too, since the speller makes "discord" of "discard" where only the first is known.
    return not _ASKING.isdisjoint((*query.words, *terms(query.text))) or bool(_ASKING_PHRASES.search(query.text))
