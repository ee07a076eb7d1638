"""A server's protocol error as words for a model, which a client would not show it."""

from toolsift.errors import RpcError
from toolsift.masking import masked, masked_json
from toolsift.text import clip, compact_json


def in_words(server: str, error: RpcError) -> str:
    details = f" {compact_json(masked_json(error.data))}" if error.data else ""
    return f"The server {server} answered with error {error.code}: {clip(masked(error.message) + details, 4_000)}"
