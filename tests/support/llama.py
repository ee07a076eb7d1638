"""A real llama-server with a small model. Run as a module, this makes the model's file, as .ci/run does.

The model is far too weak to judge quality by. It shows that a real server accepts our requests, and what it answers.
"""

import json
import os
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
from support.helpers import DEADLINE, ROOT, free_port, listening, require

PROGRAM = ROOT / ".tools" / "llama" / "bin" / "llama-server"
WEIGHTS = ROOT / ".tools" / "llama" / "small.gguf"
REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL = "small"
# The model's own template leaves tools out of the prompt.
TEMPLATE = r"""
{%- if tools -%}
  {{- '<|im_start|>system\nYou may call these functions:\n<tools>\n' -}}
  {%- for tool in tools -%}{{- tool | tojson -}}{{- '\n' -}}{%- endfor -%}
  {{- '</tools>\nCall one like this:\n<tool_call>\n{"name": "...", "arguments": {}}\n</tool_call><|im_end|>\n' -}}
{%- endif -%}
{%- for message in messages -%}
  {{- '<|im_start|>' + message.role + '\n' -}}
  {%- if message.content -%}{{- message.content -}}{%- endif -%}
  {%- if message.tool_calls -%}
    {%- for call in message.tool_calls -%}
      {{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' -}}
      {{- call.function.arguments | tojson -}}{{- '}\n</tool_call>' -}}
    {%- endfor -%}
  {%- endif -%}
  {{- '<|im_end|>\n' -}}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- '<|im_start|>assistant\n' -}}{%- endif -%}
""".strip()


@contextmanager
def llama_server(*options, context=8192):
    """Serve `MODEL` on loopback until the block ends. Gives the URL that `--endpoint` takes."""
    require(PROGRAM.exists() and WEIGHTS.exists(), "llama.cpp and its model in .tools/llama, as .ci/run installs them")
    port = free_port()
    command = [PROGRAM, "--model", WEIGHTS, "--alias", MODEL, "--host", "127.0.0.1", "--port", str(port), "--offline"]
    # llama.cpp's threads spin while they wait for each other, so on a busy machine one is faster than two.
    command += ["--ctx-size", str(context), "--parallel", "1", "--threads", "1", "--seed", "1", "--no-webui"]
    with listening([*command, "--jinja", "--chat-template", TEMPLATE, *options], port, env={}) as process:
        deadline = time.monotonic() + DEADLINE
        while httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_error:
            assert process.poll() is None and time.monotonic() < deadline, "llama-server did not load the model"
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/v1"


def convert(target):
    """Write the hub's model as a GGUF file with 8-bit weights."""
    import gguf
    from huggingface_hub import hf_hub_download

    def fetched(name):
        return Path(hf_hub_download(REPOSITORY, name)).read_bytes()

    config, tokenizer = json.loads(fetched("config.json")), json.loads(fetched("tokenizer.json"))
    writer = gguf.GGUFWriter(partial := target.with_suffix(".partial"), "llama")
    _describe(writer, config, tokenizer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in _tensors(fetched("model.safetensors")):
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = _pair_rotary_rows(weights, config["hidden_size"] // config["num_attention_heads"])
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(target)


def _describe(writer, config, tokenizer):
    from gguf import TokenType

    writer.add_context_length(2**17)  # This is past the model's training, so that long lists of tools can be counted.
    for add, key in [
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
        (writer.add_bos_token_id, "bos_token_id"),
        (writer.add_eos_token_id, "eos_token_id"),
    ]:
        add(config[key])
    tokens = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    control = {added["id"] for added in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([tokens[number] for number in range(len(tokens))])
    writer.add_token_types([TokenType.CONTROL if n in control else TokenType.NORMAL for n in range(len(tokens))])
    writer.add_token_merges(tokenizer["model"]["merges"])


def _tensors(file):
    """The tensors of a safetensors file in bfloat16, a type that numpy lacks."""
    import gguf
    import numpy as np

    body = 8 + int.from_bytes(file[:8], "little")
    header = json.loads(file[8:body])
    header.pop("__metadata__", None)
    for name, tensor in header.items():
        start, end = tensor["data_offsets"]
        raw = np.frombuffer(file, np.uint8, end - start, body + start)
        yield name, gguf.dequantize(raw, gguf.GGMLQuantizationType.BF16).reshape(tensor["shape"])


def _pair_rotary_rows(weights, head_size):
    """The hub's models rotate a row with the one half a head away, and llama.cpp with its neighbour."""
    half = head_size // 2
    heads = range(0, len(weights), head_size)
    return weights[[head + row + offset for head in heads for row in range(half) for offset in (0, half)]]


if __name__ == "__main__":
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    convert(WEIGHTS)
