"""A spec's descriptions are written for a web page. Their markup would only cost a model tokens."""

import html
import re

from toolsift.catalog.tool import as_text
from toolsift.text import clip

_BREAK = re.compile(r"</p>|<br ?/?>|<li>")
_TAG = re.compile(r"</?(?:p|a|b|i|em|strong|code|span|div|ul|ol|li|pre)(?: [^<>]{0,500})?>")
_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\((?:https?://|[/#])[^()\s]{0,500}\)")
_LONGEST = 8_000


def plain(description: object) -> str:
    text = clip(as_text(description), _LONGEST)
    if "</" in text or "<br" in text:
        text = html.unescape(_TAG.sub("", _BREAK.sub("\n", text)))
    return (_LINK.sub(r"\1", text) if "](" in text else text).strip()
