"""Every error that toolsift raises on purpose. Each message is for its reader and names the fix.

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


class ToolsiftError(Exception):
    """The base of toolsift's errors."""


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
    def __init__(self, code: int, message: str, data: object = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.data = data


class NoAnswerError(UpstreamError):
    def __init__(self, reason: str, *, may_have_run: bool, passing: bool = False) -> None:
        super().__init__(reason)
        self.may_have_run = may_have_run
        self.passing = passing
        """Whether a second try could go better."""


class LoginRequiredError(UpstreamError):
    pass
