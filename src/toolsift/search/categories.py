"""Sort one server's tools into the categories that a person would give them: issues, pull requests, pipelines.

Tool names are mostly a verb and what it acts on. So a category is a noun that several names share, and a tool goes
under the first such noun in its name. Tools whose names say too little are placed by their first sentence.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, permutations, takewhile

from toolsift.catalog.schema import parameters
from toolsift.catalog.tool import Tool
from toolsift.search.words import STOP_WORDS, runs, split_identifier
from toolsift.text import first_sentence

OTHER = "other"
_LARGE = 24
"""A category with more tools than this is split if it can be, so that it fits one page."""
_SMALL = 4
_MOST_GROUPS = 200
_VERBS = frozenset(
    """add analyze append apply approve assign batch bulk call cancel check clear close convert copy create debug delete
    describe disable discover dismiss download drop edit enable execute export fetch find format generate get import
    insert inspect install list load manage mark modify move open patch post publish push put query read reload remove
    rename render replace reply resolve restore retrieve retry return run save search send set show start stop sync
    take update upload use validate verify view wait write""".split()  # noqa: SIM905
)
_VAGUE = frozenset(
    """api available based between config content current data detail existing given id including info information
    item latest many more multiple name new one only optional other result single specific specified status tool type
    up using value within""".split()  # noqa: SIM905
)


@dataclass
class _Entry:
    tool: Tool
    family: str
    """A prefix such as `jira`, where one server covers several products."""
    nouns: list[str]
    """From its name."""
    subject: list[str]
    """From the main part of its first sentence."""
    hints: list[str]
    """From the whole sentence, then from its required parameters."""
    product: str
    """A proper name that follows the server's own in that sentence, as in "Google Calendar"."""


Groups = dict[str, list[_Entry]]
NounsOf = Callable[[_Entry], list[str]]


def categorise(tools: Sequence[Tool]) -> dict[str, list[Tool]]:
    """By label, alphabetically, with `other` last. The user's own categories stand as given, and then an API's."""
    categories: dict[str, list[Tool]] = defaultdict(list)
    spellings = {tool.category.casefold(): tool.category for tool in reversed(tools)}
    for tool in tools:
        if tool.own_category:
            wanted = tool.category or tool.own_category
            categories[spellings.setdefault(wanted.casefold(), wanted)].append(tool)
    language = _Language([tool for tool in tools if not tool.own_category])
    families: dict[str, list[_Entry]] = defaultdict(list)
    for entry in language.entries:
        families[entry.family].append(entry)
    for family, entries in families.items():
        for nouns, members in _grouped(entries, language.countable).items():
            label = f"{family} {language.label(nouns)}".strip()
            for entry in members:
                wanted = entry.tool.category or label
                categories[spellings.setdefault(wanted.casefold(), wanted)].append(entry.tool)
    return dict(sorted(categories.items(), key=lambda item: (item[0] == OTHER, item[0].casefold())))


def singular(word: str) -> str:
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith("lves"):
        return word[:-3] + "f"
    if word.endswith(("ches", "shes", "sses", "xes", "tuses")):
        return word[:-2]
    return word[:-1] if word.endswith("s") and not word.endswith(("ss", "us", "is")) and len(word) > 3 else word


def _grouped(entries: list[_Entry], countable: set[str]) -> dict[tuple[str, ...], list[_Entry]]:
    """Each step places what the one before could not, on weaker evidence."""
    groups: Groups = {}
    rest = _form_groups(groups, entries, lambda entry: entry.nouns, 3, countable)
    rest = _join_groups(groups, rest, lambda entry: entry.subject[:1])
    rest = _form_groups(groups, rest, lambda entry: entry.nouns, 2, countable)
    rest = _form_groups(groups, rest, lambda entry: entry.subject[:3], 3, countable)
    rest = _join_groups(groups, rest, lambda entry: entry.hints)

    for short, long in permutations(groups if len(groups) < 100 else (), 2):
        # "doc" and "document", "sheet" and "spreadsheet", or "alert" and "scanning alert", are one thing.
        if len(short) > 2 and (long.endswith(short) or (long.startswith(short) and " " not in long)):
            gone, kept = sorted((long, short), key=lambda noun: (" " not in noun, len(groups[noun])))
            if groups[kept] and len(groups[kept]) + len(groups[gone]) <= _LARGE:
                groups[kept], groups[gone] = groups[kept] + groups[gone], []

    for noun, members in groups.items():  # a few tools for "events", all of Google Calendar, belong with "calendars"
        for product, uses in Counter(entry.product for entry in members).most_common(1):
            if len(members) <= _SMALL and 2 * uses >= len(members) and product != noun and groups.get(product):
                groups[product], groups[noun] = groups[product] + members, []

    grouped: dict[tuple[str, ...], list[_Entry]] = {(OTHER,): rest}
    for noun, members in groups.items():
        parts: Groups = {}
        if len(members) > _LARGE:  # "pipelines" gives up "pipeline schedules"
            members = _form_groups(parts, members, partial(_noun_after, noun), 5, countable)
        grouped |= {(noun,): members} | {(noun, second): part for second, part in parts.items()}
    return grouped


def _form_groups(
    groups: Groups, entries: list[_Entry], nouns_of: NounsOf, least: int, countable: set[str]
) -> list[_Entry]:
    """Make a group for each noun that `least` tools share, commonest first. Returns the tools that are left."""
    chosen: set[str] = set()
    left = [list(dict.fromkeys(nouns_of(entry))) for entry in entries]
    while len(chosen) < _MOST_GROUPS:
        uses, first = Counter(noun for own in left for noun in own), Counter(own[0] for own in left if own)
        # A name is mostly about its first noun. But "alerts" beats "secret", which only says which alerts.
        weights = {n: uses[n] * (1.5 if n in countable else 1) + 0.4 * first[n] for n in uses if uses[n] >= least}
        if not weights:
            break
        chosen.add(best := max(weights, key=weights.__getitem__))
        left = [own for own in left if best not in own]
    # A noun can lose its tools to one that stands before it in their names.
    places = Counter(next((noun for noun in nouns_of(entry) if noun in chosen), None) for entry in entries)
    found: Groups = {noun: groups.setdefault(noun, []) for noun, tools in places.items() if noun and tools >= 2}
    return _join_groups(found, entries, nouns_of)


def _join_groups(groups: Groups, entries: list[_Entry], nouns_of: NounsOf) -> list[_Entry]:
    """Add each tool to the group of its first noun that has one. Returns the tools that are left."""
    rest: list[_Entry] = []
    for entry in entries:
        next((groups[noun] for noun in nouns_of(entry) if noun in groups), rest).append(entry)
    return rest


def _noun_after(noun: str, entry: _Entry) -> list[str]:
    return [second for first, second in pairwise(entry.nouns) if first == noun][:1]


class _Language:
    """How one server words things: its prefixes, its two-word nouns, and which nouns it counts."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        names = [split_identifier(tool.name).split() for tool in tools]
        openings = [split_identifier(first_sentence(tool.description, 200).lower()).split() for tool in tools]
        inputs = [_required_words(tool) for tool in tools]

        everywhere = {word for texts in (names, openings) for word in _in_most(texts)}
        prefixes = Counter(name[0] for name in names if len(name) > 2 and name[1] in _VERBS and name[0] not in _VERBS)
        families = {word for word, n in prefixes.items() if n > _LARGE} - everywhere
        own = {word for tool in tools[:1] for word in (*split_identifier(tool.server).split(), tool.server.lower())}
        self._ignored = {singular(word) for word in everywhere | families | own} | STOP_WORDS | _VERBS | _VAGUE
        self._articles = {"a", "an", "the", *own}
        self._compounds = self._find_compounds([list(map(singular, name)) for name in names])

        self.entries, routine = [], _in_most(inputs)
        for tool, name, opening, words in zip(tools, names, openings, inputs, strict=True):
            family = name[0] if name and name[0] in families else ""
            subject = self._nouns(list(takewhile("with".__ne__, opening[1:])))
            hints = self._nouns(opening[1:] + [word for word in words if word not in routine])
            nouns = self._nouns([word for word in name if word not in self._articles])
            self.entries.append(_Entry(tool, family, nouns, subject, hints, _product(tool, own)))

        plural = {singular(word) for name in names for word in name if singular(word) != word}
        self.countable = {noun for entry in self.entries for noun in entry.nouns if noun.split()[-1] in plural}
        # "Get a page" makes pages of `get_page`; "get a Drive file" makes nothing of the drive in `get_drive_file`.
        endings = {singular(name[-1]) for name in names if name}
        in_names = {noun for entry in self.entries for noun in entry.nouns}
        counted = {singular(word) for words in openings for word in _counted(words)}
        self._pluralised = plural | {noun for noun in counted if noun in endings or noun not in in_names}
        self._pluralised |= {name[-1] for name in names if 1 < len(name) <= 3 and name[0] == "create"}

    def label(self, nouns: tuple[str, ...]) -> str:
        *first, last = " ".join(nouns).split()
        return " ".join([*first, _plural(last) if last in self._pluralised and last != OTHER else last])

    def _find_compounds(self, names: list[list[str]]) -> set[tuple[str, str]]:
        """Pairs like `pull request`, whose first word hardly occurs without the second."""
        words = Counter(word for name in names for word in set(name))
        pairs = Counter(pair for name in names for pair in set(pairwise(name)) if self._ignored.isdisjoint(pair))
        return {(a, b) for (a, b), n in pairs.items() if n >= 3 and n >= 0.8 * words[a] and n >= 0.5 * words[b]}

    def _nouns(self, words: list[str]) -> list[str]:
        nouns: list[str] = []
        for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
            noun = singular(word)
            if nouns and (nouns[-1], noun) in self._compounds:
                nouns[-1] += f" {noun}"
            elif noun in _VERBS:
                nouns += [noun] if before in self._articles and after != "of" else []  # "a list", not "a list of"
            elif word.isalpha() and len(word) > 1 and self._ignored.isdisjoint((word, noun)):
                nouns.append(noun)
        return nouns


def _product(tool: Tool, server_words: set[str]) -> str:
    pairs = pairwise(runs(first_sentence(tool.description, 200)))
    return next(
        (singular(word.lower()) for before, word in pairs if before.lower() in server_words and word.istitle()), ""
    )


def _required_words(tool: Tool) -> list[str]:
    required = (p.name for p in parameters(tool.input_schema, tool.input_schema) if p.required)
    return split_identifier(" ".join(required)).split()


def _in_most(texts: list[list[str]]) -> set[str]:
    return {word for word, n in Counter(word for words in texts for word in set(words)).items() if n > 0.7 * len(texts)}


def _counted(words: list[str]) -> list[str]:
    """The words that are in the plural, or that end a phrase such as "a draft page"."""
    ends_phrase = [following in STOP_WORDS for following in (*words[1:], "a")]
    follows_a = [not {"a", "an"}.isdisjoint(words[max(at - 3, 0) : at]) for at in range(len(words))]
    return [word for at, word in enumerate(words) if singular(word) != word or (follows_a[at] and ends_phrase[at])]


def _plural(word: str) -> str:
    if word.endswith("y") and word[-2:-1] not in "aeiou":
        return word[:-1] + "ies"
    if word.endswith("lf"):
        return word[:-1] + "ves"
    return word + ("es" if word.endswith(("ch", "sh", "s", "x")) else "s")
