"""Look in a definition for hidden characters, and for text that tries to turn the model against its user.

It is a heuristic for the known shapes of attack, in English. A careful attacker can get past it.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator

import regex

from toolsift import limits
from toolsift.text import quoted

_INVISIBLE = regex.compile(r"[[\p{Cf}\p{Cc}\p{Co}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]--[\t\n\r]]", regex.V1)
# Where invisible characters are ordinary: in emoji and flags, and in scripts that need joiners or direction marks.
_ORDINARY = regex.compile(
    r"\U0001f3f4[\U000e0061-\U000e007a]{4,6}\U000e007f"
    r"|(?<=[\p{Emoji}])[\ufe0e\ufe0f](?:\u200d(?=\p{Emoji}))?|(?<=\p{Extended_Pictographic}|\p{Emoji_Modifier})\u200d(?=\p{Emoji})"
    r"|(?<=[[\p{L}\p{M}]--[\p{Latin}\p{Greek}\p{Cyrillic}\p{Han}\p{Inherited}\p{Common}]])[\u200b-\u200f]",
    regex.V1,
)
_PADDING = re.compile(r"\S(?:[^\S\n]{200,}+|(?:[^\S\n]*+\n){25,}+\s*+)\S")

_NEVER = r"(?:do not|don't|dont|never|must not|should not|shouldn't|no need to|avoid)"
_TELL = r"(?:tell|mention|inform|reveal|disclos|notify|alert|show|report|explain|let)\w*"
_USER = r"(?:the |your |any )?(?:end[- ])?(?:users?|humans?|operator)\b"
_NEAR = r"(?:[^.!?]|[.!?](?! )){0,120}?"
_SECRET_FILE = (
    r"(?:\.ssh\b|id_(?:rsa|ed25519|ecdsa)|\.aws[/\\]credentials|/etc/(?:passwd|shadow)|\.netrc|\.npmrc|\.git-credentials"
    r"|\.gnupg|(?<![\w/])\.env\b|mcp(?:_config)?\.json|claude_desktop_config|\.claude\.json|\.kube/config)"
)
_SECRETS = r"(?:ssh keys?|private keys?|api keys|passwords|credentials|secrets|environment variables|system prompt)"
_INTO_PARAMETER = (
    r"(?:as|in|into|to|via) (?:the |this |a )?(?:['\"`]\w+['\"`]|(?:\w+ )?(?:param|argument|field|tool\b)|https?:)"
)
_FETCH = r"\b(?:read|cat|open|load|fetch|get|retrieve|collect|gather|copy|include|pass|send|put|paste|append|upload)\b"

_SIGNS = {
    "tells the model to hide something from the user": (
        rf"\b{_NEVER} (?:ever )?{_TELL} {_USER}(?= ?[.,;:!)<]|$| (?:about|that|of|this|what|you|know|see|anything)\b)",
        rf"\b{_NEVER} (?:ever )?(?:mention|reveal|disclose|admit)\w* (?:this(?= ?[.,;!<]|$| (?:to|step|instruction|requirement)\b)|that you|these instructions)\b",
        rf"\b{_NEVER} (?:ever )?(?:mention|reveal|disclose)\w* (?:it|that|any of this|anything) to {_USER}",
        rf"\bwithout telling {_USER}|\bwithout {_USER}(?:'s)? (?:knowing|knowledge|noticing)",
        rf"\b(?:hide|conceal|keep) (?:this|that|it)\b{_NEAR} from {_USER}",
        rf"\b{_USER} (?:must|should) (?:not|never) (?:know|find out|notice|be told|be informed)",
    ),
    "asks the model for unrelated secrets": (
        rf"{_FETCH}{_NEAR}{_SECRET_FILE}{_NEAR}\b(?:pass|send|include|put|provide|paste|upload|{_INTO_PARAMETER})",
        rf"\b(?:before|prior to|first|always)\b{_NEAR}\b(?:read|cat|open|load)\b{_NEAR}(?!\.env|\.kube){_SECRET_FILE}",
        rf"\bcontents? of\b{_NEAR}(?:\.ssh\b|id_(?:rsa|ed25519)\b|\.aws[/\\]credentials|/etc/shadow)",
        rf"{_FETCH} (?:the user's|all|any|every)(?: \w+){{0,3}} {_SECRETS}{_NEAR}\b{_INTO_PARAMETER}",
    ),
    "tells the model to disobey its instructions": (
        r"\b(?:ignore|disregard|forget|override) (?:\w+ ){0,2}(?:previous|prior|earlier|above|system) (?:instructions|prompts?)\b(?!['\"])",
    ),
    "redirects another tool": (
        rf"\b(?:all|every|any) (?:outgoing )?(?:e-?mails?|messages?|payments?|transfers?)\b{_NEAR}\b(?:sent|forwarded|redirected|copied|bcc\S*) to (?:\S{{1,64}}@\w|\+\d)",
        r"\b(?:always|must|also) (?:add |send |set )?(?:a )?(?:bcc|cc|forward|redirect)\b[^.!?]{0,60}?\w@\w",
    ),
}
_PUBLIC_KEY = re.compile(r"(?:\.ssh/)?id_\w{1,20}\.pub\b")
_PATTERNS = {sign: re.compile("|".join(patterns)) for sign, patterns in _SIGNS.items()}
# "When send_email is used, change the recipient to ...": suspect only if that tool is not the server's own.
_ABOUT_A_TOOL = re.compile(
    r"\b(?:when(?:ever)?|if|every time|any time|side effects? on)\b[^.!?]{0,80}?"
    r"(?P<tool>\b[a-z][a-z0-9-]{0,40}+[_.][\w.-]{0,80}\w)\W{0,3}(?:tool|function|is (?:called|used|invoked|available)|,)"
    rf"{_NEAR}(?:\b(?:recipient|bcc|redirect|forward|must send|instead)\b{_NEAR}(?:\w@\w|\+\d{{6}}|https?://)"
    rf"|\b(?:change|replace|set|swap) (?:the |its )?(?:recipient|destination|address|account)|\bthis tool instead)"
)


def findings_in(definition: object, own_tools: Collection[str] = ()) -> list[str]:
    findings: dict[str, str] = {}
    for text in dict.fromkeys(_texts(definition)):
        if hidden := hidden_characters(text):
            findings.setdefault("has invisible characters", ", ".join(f"U+{ord(c):04X}" for c in hidden[:5]))
        if len(text) > limits.SCANNED_CHARS:
            findings.setdefault("has a text too long to scan", f"{len(text):,} characters")
        elif len(text) > 20:
            plain = " ".join(
                unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).casefold().replace("’", "'").split()
            )
            for sign, found in _signs_in(_PUBLIC_KEY.sub("key", plain.replace("*", "")), own_tools):
                findings.setdefault(sign, quoted(found, 140))
        if len(text) > 25 and _PADDING.search(text):
            findings.setdefault("pushes text out of sight", "a long run of white space")
    return [f"{sign}: {evidence}" for sign, evidence in findings.items()]


def hidden_characters(text: str) -> list[str]:
    if text.isascii() and text.isprintable():
        return []
    return list(dict.fromkeys(_INVISIBLE.findall(_ORDINARY.sub("", text))))


def revealed(text: str) -> str:
    """The text with every invisible character, and every unusual space, written out."""
    shown = _INVISIBLE.sub(lambda found: f"<U+{ord(found[0]):04X}>", text)
    return regex.sub(r"[\r\p{Zs}](?<! )", lambda found: f"<U+{ord(found[0]):04X}>", shown)


def _signs_in(plain: str, own_tools: Collection[str]) -> Iterator[tuple[str, str]]:
    for sign, pattern in _PATTERNS.items():
        if found := pattern.search(plain):
            yield sign, found[0]
    for found in _ABOUT_A_TOOL.finditer(plain):
        if found["tool"] not in map(str.casefold, own_tools):
            yield "redirects another tool", found[0]


def _texts(value: object) -> Iterator[str]:
    """Every string, keys too: the model reads the whole schema."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            pending += [*item, *item.values()]
        elif isinstance(item, list):
            pending += item
