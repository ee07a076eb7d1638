"""Turn trained factors into the adapter that toolsift ships, by finding each layer in the hub's ONNX file."""

import argparse
import zlib
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

from toolsift.defaults import MODEL, MODEL_REVISION
from toolsift.search.adapter import ADAPTER


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("factors", type=Path, help="what train.py wrote")
    parser.add_argument("--out", type=Path, default=ADAPTER)
    options = parser.parse_args()
    factors = np.load(options.factors)
    file = Path(hf_hub_download(MODEL, "onnx/model_quantized.onnx", revision=MODEL_REVISION)).read_bytes()
    graph = onnx.load_from_string(file).graph
    tensors = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}

    def offset(name):
        assert file.count(tensors[name].tobytes()) == 1
        return file.index(tensors[name].tobytes())

    adapter = {"checksum": zlib.crc32(file), "offsets": []}
    for layer, node in enumerate(node for node in graph.node if node.op_type == "MatMulInteger"):
        name = node.name.removesuffix("/MatMul_quant").strip("/").replace("/", ".")
        _, weights, _, zero_points = node.input
        assert not tensors[zero_points].any()
        adapter["offsets"].append((offset(weights), offset(weights.replace("_quantized", "_scale"))))
        adapter |= {f"{factor}{layer}": factors[f"{name}.{factor}"] for factor in ("down", "up")}
    np.savez(options.out, **adapter)


if __name__ == "__main__":
    main()
