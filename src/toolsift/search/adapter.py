"""Tune the default model to tool search, by adding a low-rank update to its weights as they are loaded.

`training/` makes the adapter. It holds two factors for each linear layer, and where that layer's int8 weights and their
scales lie in the model's file. Shapes do not change, so the tuned model is as quick as the plain one.
"""

import hashlib
import zlib
from functools import cache
from pathlib import Path

ADAPTER = Path(__file__).with_name("adapter.npz")
_LARGEST_WEIGHT = 64
"""The model's own range, which keeps int8 products from overflowing on older processors."""


@cache
def fingerprint() -> str:
    return hashlib.sha256(ADAPTER.read_bytes()).hexdigest()[:16]


def tuned(weights: Path) -> bytes:
    """The model's file with the update in it. Raises ValueError for any other file than the adapter was made for."""
    import numpy as np

    model = bytearray(weights.read_bytes())
    with np.load(ADAPTER) as adapter:
        if zlib.crc32(model) != adapter["checksum"]:
            raise ValueError("it is not the file that the hub published")
        for layer, (weights_at, scales_at) in enumerate(adapter["offsets"]):
            down, up = (adapter[f"{factor}{layer}"].astype(np.float32) for factor in ("down", "up"))
            rows, columns = len(down), up.shape[1]
            quantised = np.ndarray((rows, columns), np.int8, model, weights_at)
            scales = np.ndarray(columns, "<f4", model, scales_at)
            # Unlike a matrix product, this starts no threads.
            updated = np.einsum("ik,kj->ij", down, up) + quantised * scales.copy()
            steps = np.abs(updated).max(axis=0) / _LARGEST_WEIGHT
            quantised[:], scales[:] = np.rint(updated / steps), steps
    return bytes(model)
