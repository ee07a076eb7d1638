"""Fill the templates. Every value is escaped, and has the config's secrets masked."""

import json
import re
from datetime import datetime
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from toolsift.catalog.scan import revealed
from toolsift.catalog.tool import Json
from toolsift.masking import masked, masked_json
from toolsift.text import count, first_sentence, mebibytes
from toolsift.wording import FOR_DASHBOARD


def render(template: str, values: Json) -> str:
    return _templates.get_template(f"{template}.html").render(page=template, **values)


def _url(path: str = "", /, **query: object) -> Markup:
    """Not masked, or a link to a tool whose name holds a short password would break."""
    given = urlencode({key: value for key, value in query.items() if value}, errors="replace")
    return escape(f"/ui/{path}".rstrip("/") + (f"?{given}" if given else ""))


def _duration(milliseconds: float) -> str:
    if milliseconds >= 1_000:
        return f"{milliseconds / 1_000:,.1f} s"
    return f"{milliseconds:.0f} ms" if milliseconds >= 10 else f"{milliseconds:.2g} ms"


def _shown(value: object) -> object:
    return masked(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = Environment(
    loader=PackageLoader("toolsift.web"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals["url"] = _url
_templates.filters |= {
    "breakable": lambda name: Markup("<wbr>").join(re.split(r"(?<=[_.-])", masked(name))),
    "counted": count,
    "duration": _duration,
    "json": lambda value: revealed(json.dumps(masked_json(value), indent=2, ensure_ascii=False)),
    "number": "{:,.0f}".format,
    "percent": "{:.2f}%".format,
    "revealed": lambda text: revealed(masked(text.replace("\r\n", "\n"))),
    "sentence": lambda text: revealed(first_sentence(masked(text), 140)),
    "size": mebibytes,
    "unescaped": Markup.unescape,
    "worded": lambda error: error.worded(FOR_DASHBOARD),
    "why": lambda entry: entry.why(FOR_DASHBOARD),
    "when": lambda seconds, form="%d %b %H:%M": datetime.fromtimestamp(seconds).strftime(form),
}
