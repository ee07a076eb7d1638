"""The limits past which toolsift refuses. `docs/limits.md` states each one."""

CONFIG_BYTES = 16 * 2**20
MESSAGE_BYTES = 64 * 2**20
NESTING = 128
TOOLS_PER_SERVER = 20_000
LIST_PAGES = 2_000
CALLS_PER_SERVER = 256
TIMEOUT_EXTENSION = 10
"""Progress keeps a call alive for at most this many times its time-out."""
ROUNDS = 32
WAITING_CALLS = 256
ANSWER_SECONDS = 600
SUBSCRIPTIONS = 1_000
QUERY_CHARS = 2_000
NAME_CHARS = 256
SEARCH_HITS = 50
PAGE_TOKENS = 1_000
DESCRIBED_NAMES = 20
