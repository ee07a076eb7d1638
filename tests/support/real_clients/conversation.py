"""The model's side of one run of a client."""

import time
from itertools import count

from support.helpers import DEADLINE
from support.real_clients.apis import Call

PATIENCE = 180


class Conversation:
    """Each call answers the client's open request, and returns the result that its next request carries."""

    def __init__(self, client, servers, turns, log):
        self._client, self._servers, self._turns, self._log = client, servers, turns, log
        self._ids = (f"call_{number}" for number in count())
        self._turn = self._next_turn()
        self.first_request = self.request
        self.first_tools = self.tools

    def _next_turn(self):
        turn = self._turns.get(timeout=PATIENCE)
        if turn is None:
            self._turns.put(None)
        assert turn, f"The client has exited:\n{self._log.read_text()[-3000:]}"
        return turn

    @property
    def request(self):
        """The latest that the client sent."""
        return self._turn.request

    @property
    def tools(self):
        return self._turn.api.tools(self.request)

    def use(self, name, arguments, namespace=None):
        """Calls a tool by the name that it has in the model's API."""
        call = Call(next(self._ids), name, arguments, namespace)
        self._turn.answer.set_result(call)
        self._turn = self._next_turn()
        result = self._turn.api.result(self.request, call)
        print(f"{time.strftime('%X')} {name} {arguments!s:.300}\n    {result[:300]!r}")  # pytest shows it on a failure.
        return result

    def attempt(self, tool_id, /, **arguments):
        """Calls `server.tool` once on a server of the client's own, whether or not the client offers it."""
        return self._client.call(self, *tool_id.split("."), arguments)

    def call(self, tool_id, /, **arguments):
        """Calls `server.tool` as a model would: directly if the client has that server, and else through toolsift."""
        if tool_id.partition(".")[0] not in self._servers:
            return self.call("toolsift.call_tool", name=tool_id, arguments=arguments)
        # Some clients start the conversation while their servers are still connecting, and send no signal when done.
        deadline = time.monotonic() + DEADLINE
        while self._client.unknown_tool in (result := self.attempt(tool_id, **arguments)):
            assert time.monotonic() < deadline, result
            time.sleep(1)
        return result

    def end(self):
        self._turn.answer.set_result(None)
