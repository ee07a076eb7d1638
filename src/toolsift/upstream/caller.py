"""Whoever made a request, as far as a server may need them while it runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from toolsift.catalog.tool import Json, as_object

LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")


@dataclass(eq=False)
class Caller:
    """This base class is a caller that cannot be told or asked anything."""

    client: object = field(default_factory=object)
    """The same for all requests that are known to come from one client."""
    name: str = ""
    """What the client calls itself, for the log."""
    owner: str = ""
    """Which token was used, if any."""
    profile: str | None = None
    is_user: bool = False
    """True at the terminal, where every stored result is within reach."""
    whole_results: bool = False
    """True for a person or a script, who has no context window to protect."""
    capabilities: Json = field(default_factory=dict)
    meta: Json = field(default_factory=dict)
    """The request's `_meta`, less what is about the connection to toolsift."""
    log_level: str | None = None
    rounds: Json | None = None
    """Set if the client can answer `input_required` by itself. It holds the answers and state of a repeated request."""

    def can_answer(self, request: Json) -> bool:
        params = as_object(request.get("params"))
        if request.get("method") == "sampling/createMessage":
            return "sampling" in self.capabilities
        if request.get("method") != "elicitation/create" or "elicitation" not in self.capabilities:
            return False
        # A client that names no mode does forms.
        return str(params.get("mode", "form")) in (as_object(self.capabilities["elicitation"]) or ["form"])

    async def ask(self, requests: Mapping[str, Json]) -> dict[str, Json]:
        """The answer to each request, under its key. Only for requests that it `can_answer`."""
        raise NotImplementedError

    async def progress(self, done: float, total: float | None, message: str | None) -> None:
        pass

    async def log(self, params: Json) -> None:
        pass
