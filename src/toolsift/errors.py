"""Every error that toolsift raises on purpose. Each says what went wrong, and names the fix.

ToolsiftError
├── ConfigError      the config file, or one server's entry in it
├── StoreError       the database
├── ModelError       the embedding model
├── ScriptError      a script could not run, or failed
├── RequestError     the caller asked for something wrong, and nothing was run
└── UpstreamError    a server could not start or did not answer
    ├── RpcError            it answered with a JSON-RPC error
    ├── NoAnswerError       the request or its answer was lost on the way
    └── LoginRequiredError  the user has to log in to it
"""

from toolsift.wording import FOR_MODEL, NextStep, Wording


class ToolsiftError(Exception):
    """The base of toolsift's errors. A fix that depends on who reads it is in `step`, and not in the message."""

    def __init__(self, *args: object, step: NextStep | None = None, details: str = "", summary: str = "") -> None:
        super().__init__(*args)
        self.message = super().__str__()
        self.step = step
        self.details = details
        """Lines that follow, such as the end of a server's stderr."""
        self.summary = summary
        """For the log, in place of a message that quotes a call's arguments or its server's answer."""

    def worded(self, wording: Wording) -> str:
        return self.message + (self.step.worded(wording) if self.step else "") + self.details

    def __str__(self) -> str:
        return self.worded(FOR_MODEL)


class ConfigError(ToolsiftError):
    pass


class StoreError(ToolsiftError):
    pass


class ModelError(ToolsiftError):
    pass


class ScriptError(ToolsiftError):
    pass


class RequestError(ToolsiftError):
    pass


class UpstreamError(ToolsiftError):
    pass


class RpcError(UpstreamError):
    """A server's own JSON-RPC error, kept whole so that it can be passed on."""

    def __init__(self, code: int, message: str, data: object = None) -> None:
        super().__init__(message, summary=f"The server answered with error {code}.")
        self.code = code
        self.data = data


class NoAnswerError(UpstreamError):
    """Its message and its summary are clauses, which the call path puts into a sentence about the server."""

    def __init__(self, reason: str, *, may_have_run: bool, transient: bool = False, summary: str = "") -> None:
        super().__init__(reason, summary=summary)
        self.may_have_run = may_have_run
        self.transient = transient
        """Whether a second try could go better."""


class LoginRequiredError(UpstreamError):
    """Its message is a clause too."""
