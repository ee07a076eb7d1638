"""The embedding model: finding it, fetching it once, and running it. Importing this module loads nothing heavy."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from http import HTTPStatus
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from toolsift.catalog.tool import Tool
from toolsift.defaults import MODEL, MODEL_REVISION
from toolsift.errors import ModelError
from toolsift.search import adapter
from toolsift.search.passages import Embeddable, passages
from toolsift.text import one_line

if TYPE_CHECKING:
    from toolsift.search.keywords import Scores

_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_MOST_TOKENS = 128
_NEEDS = "It needs tokenizer.json, and model_quantized.onnx or model.onnx beside it or in onnx/"
NO_RUNTIME = "The search model needs onnxruntime, which is not installed. It has no build for some platforms."

Source = str | Path
"""A model's name on the hub, or its folder."""


@dataclass(frozen=True)
class ModelFiles:
    weights: Path
    tokenizer: Path
    pooling: Path | None
    tuned: bool = False
    """Whether the adapter is applied to them."""


def identity(source: Source) -> str:
    """What tells one model's vectors from another's. A folder's files may be swapped, and a hub's branch may move."""
    if source == MODEL:
        return f"{MODEL} {MODEL_REVISION} {adapter.fingerprint()}"
    if not (files := find(source)):
        return str(source)
    if isinstance(source, Path):
        return f"{files.weights} {files.weights.stat().st_size} {files.weights.stat().st_mtime_ns}"
    snapshot = files.tokenizer.parent  # named after its commit
    return f"{source} {snapshot.name} {files.weights.name} {bool(files.pooling)}"


def can_run() -> bool:
    """Where onnxruntime has no wheel, toolsift is installed without it."""
    return find_spec("onnxruntime") is not None


def find(source: Source) -> ModelFiles | None:
    """The model's files, if they are on this machine and can run here. Uses no network."""
    if not can_run():
        return None
    if isinstance(source, Path):
        return _collect(source, lambda file: source / file if (source / file).is_file() else None)
    _switch_off_hub_telemetry()
    from huggingface_hub import try_to_load_from_cache

    def cached(file: str) -> Path | None:
        path = try_to_load_from_cache(source, file, revision=_revision(source))
        return Path(path) if isinstance(path, str) else None

    with suppress(ValueError):  # not a hub name; `download` says so
        return _collect(source, cached)
    return None


def download(source: Source) -> ModelFiles:
    if not can_run():
        raise ModelError(NO_RUNTIME)
    if isinstance(source, Path):
        raise ModelError(f"There is no search model in {source}. {_NEEDS}.")
    _switch_off_hub_telemetry()
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled

    unknown = f"The hub has no public model called {source}. Check the name, or set HF_TOKEN if it is private."

    def fetch(file: str) -> Path | None:
        """Only a file that does not exist is skipped: one that failed to arrive would change the vectors."""
        try:
            return hub_file(source, file)
        except HfHubHTTPError as error:
            if error.response.status_code == HTTPStatus.UNAUTHORIZED:  # also its answer for a name that it lacks
                raise ModelError(unknown) from None
            if error.response.status_code != HTTPStatus.NOT_FOUND:
                raise
            return None

    try:
        files = _collect(source, fetch)
    except ModelError:
        raise
    except HFValidationError:
        raise ModelError(unknown) from None
    except OfflineModeIsEnabled:
        raise ModelError(f"The search model {source} is not downloaded, and HF_HUB_OFFLINE forbids that.") from None
    except Exception as error:  # the hub client raises its own errors, its HTTP library's and the system's
        failure = one_line(str(error), 120).rstrip(".") or type(error).__name__
        raise ModelError(
            f"Could not download the search model {source} ({failure}). Check the connection to {_hub()}."
        ) from error
    if not files:
        raise ModelError(f"{_hub()} has no ONNX model called {source}. Check the name. {_NEEDS}.")
    return files


def hub_file(name: str, file: str) -> Path:
    """From the cache, or else downloaded. Raises whatever the hub client raises."""
    _switch_off_hub_telemetry()
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    revision = _revision(name)
    if isinstance(cached := try_to_load_from_cache(name, file, revision=revision), str):
        return Path(cached)
    with _quiet_hub_client():
        # A download retries for half a minute where there is no network. Asking first fails at once.
        get_hf_file_metadata(hf_hub_url(name, file, revision=revision))
        return Path(hf_hub_download(name, file, revision=revision))


def _revision(name: str) -> str | None:
    return MODEL_REVISION if name == MODEL else None


def _hub() -> str:
    """The hub's host, or that of the mirror which HF_ENDPOINT names."""
    from huggingface_hub import constants

    return urlsplit(constants.ENDPOINT).hostname or "the hub"


def _collect(source: Source, get: Callable[[str], Path | None]) -> ModelFiles | None:
    """The weights come last, so that a model whose weights are there is whole."""
    if not (tokenizer := get(_TOKENIZER)):
        return None
    default = source == MODEL
    pooling = None if default else get(_POOLING)
    weights = next(filter(None, map(get, _WEIGHTS[:1] if default else _WEIGHTS)), None)
    return ModelFiles(weights, tokenizer, pooling, tuned=default) if weights else None


class Model:
    """A loaded ONNX model with its tokenizer, which turns a text or a tool into a vector."""

    def __init__(self, files: ModelFiles) -> None:
        self.tuned = files.tuned
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it reports usage otherwise, and reads this when first imported
        try:
            import onnxruntime
            from tokenizers import Tokenizer, Truncation

            options = onnxruntime.SessionOptions()
            # One thread is quickest on short texts, leaves the other cores to the user, and never spins when idle.
            options.intra_op_num_threads = options.inter_op_num_threads = 1
            options.log_severity_level = 3
            options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # they keep memory, and save no time here
            weights = adapter.tuned(files.weights) if files.tuned else files.weights
            self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
            self._session._model_bytes = None  # it would keep this second copy of the weights for good
            self._inputs = [spec.name for spec in self._session.get_inputs()]
            self._tokenizer = Tokenizer.from_file(files.tokenizer).compile()
            self._truncation = Truncation(_MOST_TOKENS)
            self._first_token = files.pooling and json.loads(files.pooling.read_bytes()).get("pooling_mode_cls_token")
            self.embed("a trial, since not every ONNX model embeds text")
        except Exception as error:  # neither library has a base class for its errors
            raise ModelError(
                f"Could not load the search model {files.weights} ({one_line(str(error), 160)}). "
                "It must be an ONNX sentence-embedding model. If its download is damaged, delete its folder."
            ) from error

    def embed(self, text: str) -> Scores:
        """A unit vector. Texts go one at a time, because a quantised model's output shifts with the batch."""
        import numpy as np

        text = text[: _MOST_TOKENS * 20].encode(errors="replace").decode()
        tokens = self._tokenizer.encode(text, padding=None, truncation=self._truncation)
        given = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
        output = self._session.run(None, {name: np.array([given[name]], np.int64) for name in self._inputs})[0][0]
        if output.ndim == 2:  # a vector for each token
            output = output[0] if self._first_token else output.mean(axis=0)
        return unit(output.astype(np.float32))

    def vector_of(self, item: Embeddable) -> Scores:
        return self.embed(item) if isinstance(item, str) else self.embed_tool(item)

    def embed_tool(self, tool: Tool) -> Scores:
        first, *others = (weight * self.embed(text) for text, weight in passages(tool))
        return unit(sum(others, first))


def unit(vector: Scores) -> Scores:
    return vector / max(float(vector @ vector) ** 0.5, 1e-9)


def _switch_off_hub_telemetry() -> None:
    """Its client reports usage unless told otherwise, and reads these variables when first imported."""
    for name in ("HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_UPDATE_CHECK"):
        os.environ.setdefault(name, "1")


@contextmanager
def _quiet_hub_client() -> Iterator[None]:
    """Only for a while, since a program that uses toolsift as a library may have downloads of its own."""
    from huggingface_hub.utils.tqdm import disable_progress_bars

    log = logging.getLogger("huggingface_hub")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with nullcontext() if "HF_HUB_DISABLE_PROGRESS_BARS" in os.environ else disable_progress_bars():
            yield
    finally:
        log.setLevel(level)
