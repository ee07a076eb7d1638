"""Count tokens as another model does."""

from collections.abc import Iterable
from pathlib import Path

from toolsift.clients.costs import TokenCounter
from toolsift.config.paths import model_source
from toolsift.errors import ModelError
from toolsift.search.model import hub_file
from toolsift.text import one_line

_FILE = "tokenizer.json"


def counter_for(name: str) -> TokenCounter:
    """`name` is a model on the hub, a tokenizer.json, or a folder that has one."""
    from tokenizers import Tokenizer

    source = Path(name) if Path(name).is_file() or name.endswith(".json") else model_source(name, Path())
    try:
        file = hub_file(source, _FILE) if isinstance(source, str) else source / _FILE if source.is_dir() else source
        tokenizer = Tokenizer.from_file(file).compile()
    except Exception as error:  # Neither library has a base class for its errors.
        raise ModelError(
            f"Could not load the tokenizer {name} ({one_line(str(error), 160)}). Give a hub model that has a {_FILE}, "
            "or the path of one."
        ) from error

    def count(texts: Iterable[str]) -> list[int]:
        return [len(tokenizer.encode(text, add_special_tokens=False, padding=None, truncation=None)) for text in texts]

    return count
