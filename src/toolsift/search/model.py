"""The embedding model: finding it, fetching it once, and running it. Importing this module loads nothing heavy."""

from __future__ import annotations

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from toolsift.errors import ModelError
from toolsift.text import one_line

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_WEIGHTS = "onnx/model_quantized.onnx"
_TOKENIZER = "tokenizer.json"
_MOST_TOKENS = 128


@dataclass(frozen=True)
class ModelFiles:
    weights: Path
    tokenizer: Path


def find(name: str) -> ModelFiles | None:
    """The model's files, if they are on this machine. Uses no network."""
    _silence_libraries()
    from huggingface_hub import try_to_load_from_cache

    weights, tokenizer = (try_to_load_from_cache(name, file) for file in (_WEIGHTS, _TOKENIZER))
    if isinstance(weights, str) and isinstance(tokenizer, str):
        return ModelFiles(Path(weights), Path(tokenizer))
    return None


def download(name: str) -> ModelFiles:
    _silence_libraries()
    from huggingface_hub import hf_hub_download

    try:
        return ModelFiles(*(Path(hf_hub_download(name, file)) for file in (_WEIGHTS, _TOKENIZER)))
    except Exception as error:  # the hub client raises its own errors, its HTTP library's and the system's
        raise ModelError(
            f"Could not download the search model {name} ({one_line(str(error), 120)}). "
            "Check the connection to huggingface.co."
        ) from error


class Model:
    def __init__(self, files: ModelFiles) -> None:
        _silence_libraries()
        try:
            import onnxruntime
            from tokenizers import Tokenizer, Truncation

            options = onnxruntime.SessionOptions()
            # One thread is quickest on short texts, leaves the other cores to the user, and never spins when idle.
            options.intra_op_num_threads = options.inter_op_num_threads = 1
            options.log_severity_level = 3
            self._session = onnxruntime.InferenceSession(files.weights, options, providers=["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(files.tokenizer).compile()
        except Exception as error:  # neither library has a base class for its errors
            raise ModelError(
                f"Could not load the search model {files.weights} ({one_line(str(error), 160)}). "
                "Delete that model's folder, and toolsift will download it again."
            ) from error
        self._truncation = Truncation(_MOST_TOKENS)
        self._inputs = [spec.name for spec in self._session.get_inputs()]

    def embed(self, text: str) -> NDArray[np.float32]:
        """A unit vector. Texts go one at a time, because a quantised model's output shifts with the batch."""
        import numpy as np

        text = text[: _MOST_TOKENS * 20].encode(errors="replace").decode()
        tokens = self._tokenizer.encode(text, padding=None, truncation=self._truncation)
        given = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
        output = self._session.run(None, {name: np.array([given[name]], np.int64) for name in self._inputs})[0][0]
        vector: NDArray[np.float32] = output.mean(axis=0)
        return vector / max(float(np.linalg.norm(vector)), 1e-9)


def _silence_libraries() -> None:
    """Both libraries report usage unless told otherwise, and read these variables when first imported."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    for name in ("HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_UPDATE_CHECK", "HF_HUB_DISABLE_PROGRESS_BARS"):
        os.environ.setdefault(name, "1")
    import huggingface_hub.utils.logging  # noqa: F401 - it sets its own level when imported

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
