"""Claude Code, Codex, Gemini CLI and opencode, run against a stand-in for their model.

A `Machine` is a user's computer with one client on it. In `machine.conversation()` the test plays the model: it calls
a tool, and gets back the text that the client sends the model in return.
"""

import pytest

pytest.register_assert_rewrite("support.real_clients.scenarios")
