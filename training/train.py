"""Train the search model's adapter. training/README.md has the method and the commands."""

import argparse
import random
import time
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch
import tuning_data
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch.nn import functional

from toolsift.search.passages import passages
from toolsift.search.words import split_identifier

BASE = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS, HEADS, WIDTH = 6, 12, 384
LINEAR = (
    *(f"attention.self.{part}" for part in ("query", "key", "value")),
    *("attention.output.dense", "intermediate.dense", "output.dense"),
)
RANK, SCALE = 16, 2.0
GROUP, GROUPS_IN_BATCH, QUERIES_PER_TOOL = 6, 7, 3
QUERY_TOKENS, TOOL_TOKENS = 56, 48
SHARPNESS = 20
WARM_UP = 20
SAME_TOOL_COSINE = 0.9


class Encoder:
    """The frozen model with a low-rank update on each linear layer. Padding costs it nothing outside attention."""

    def __init__(self, start):
        self.weights = load_file(hf_hub_download(BASE, "model.safetensors"))
        self.tokenizer = Tokenizer.from_file(hf_hub_download(BASE, "tokenizer.json"))
        self.tokenizer.no_padding()
        self.factors = {}
        for name in (f"encoder.layer.{layer}.{part}" for layer in range(LAYERS) for part in LINEAR):
            outputs, inputs = self.weights[f"{name}.weight"].shape
            self.factors[f"{name}.down"] = (2 * torch.rand(inputs, RANK) - 1) / inputs**0.5
            self.factors[f"{name}.up"] = torch.zeros(RANK, outputs)
        for name, factor in (np.load(start) if start else {}).items():
            self.factors[name] = torch.tensor(factor).float() / (SCALE if name.endswith(".up") else 1)
        for factor in self.factors.values():
            factor.requires_grad_()

    def save(self, path):
        """A layer's update is `down @ up`, from its inputs to its outputs."""
        scaled = {name: factor * (SCALE if name.endswith(".up") else 1) for name, factor in self.factors.items()}
        np.savez_compressed(path, **{name: factor.detach().half().numpy() for name, factor in scaled.items()})

    def __call__(self, texts, most_tokens):
        self.tokenizer.enable_truncation(most_tokens)
        ids = [torch.tensor(self.tokenizer.encode(text).ids) for text in texts]
        lengths = torch.tensor([*map(len, ids)])
        used = torch.arange(lengths.max()) < lengths[:, None]
        text_of, positions = used.nonzero().T
        words, places, types = (
            self.weights[f"embeddings.{kind}_embeddings.weight"] for kind in ("word", "position", "token_type")
        )
        state = self.norm("embeddings", words[torch.cat(ids)] + places[positions] + types[0])
        for layer in (f"encoder.layer.{layer}" for layer in range(LAYERS)):
            attended = self.linear(f"{layer}.attention.output.dense", self.attend(layer, state, lengths))
            state = self.norm(f"{layer}.attention.output", state + attended)
            wide = functional.gelu(self.linear(f"{layer}.intermediate.dense", state))
            state = self.norm(f"{layer}.output", state + self.linear(f"{layer}.output.dense", wide))
        return functional.normalize(torch.zeros(len(texts), WIDTH).index_add(0, text_of, state))

    def attend(self, layer, state, lengths):
        """A few texts at a time, as one sequence in which each token sees only its own text."""
        text_of = torch.repeat_interleave(lengths)
        sizes = [int(some.sum()) for some in lengths.split(max(1, 96 * len(lengths) // len(state)))]
        parts = (self.linear(f"{layer}.attention.self.{part}", state) for part in ("query", "key", "value"))
        by_head = (part.view(1, len(state), HEADS, -1).transpose(1, 2).split(sizes, 2) for part in parts)
        attended = [
            functional.scaled_dot_product_attention(query, key, value, texts[:, None] == texts)
            for query, key, value, texts in zip(*by_head, text_of.split(sizes), strict=True)
        ]
        return torch.cat(attended, 2).transpose(1, 2).reshape(len(state), WIDTH)

    def linear(self, name, state):
        frozen = functional.linear(state, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])
        return frozen.addmm_(state @ self.factors[f"{name}.down"], self.factors[f"{name}.up"], alpha=SCALE)

    def norm(self, name, state):
        weight, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(state, (WIDTH,), weight, bias, 1e-12)


def tool_texts(tool):
    """The catalog names many servers `owner_repository`, while users give theirs a short name."""
    return [text for text, _ in passages(replace(tool, server=tool.server.split("_", 1)[-1]))]


def with_slip(text):
    """One query in ten loses a letter, or has two swapped."""
    if random.random() > 0.1 or len(text) < 15:
        return text
    at = random.randrange(1, len(text) - 2)
    return text[:at] + random.choice((text[at + 1], text[at + 1] + text[at])) + text[at + 2 :]


def groups_by_server(tools):
    rows = sorted(range(len(tools)), key=lambda row: (tools[row].server, random.random()))
    return [rows[at : at + GROUP] for at in range(0, len(rows), GROUP)]


def groups_by_confusion(tool_vectors, query_vectors):
    """Each tool with those that its queries came closest to in the last pass, from whichever server."""
    free = torch.ones(len(tool_vectors), dtype=torch.bool)
    for row in random.sample(range(len(free)), len(free)):
        if free[row]:
            closeness = (tool_vectors @ query_vectors[row]).masked_fill(~free, -2)
            closeness[row] = 2
            group = closeness.topk(min(GROUP, int(free.sum()))).indices
            free[group] = False
            yield group.tolist()


def same_tools(tools, vectors):
    """Many servers offer the same tool, and another server's copy is not a wrong answer."""
    names, servers = np.array([split_identifier(t.name) for t in tools]), np.array([t.server for t in tools])
    alike = (names[:, None] == names) | (vectors @ vectors.T > SAME_TOOL_COSINE).numpy()
    return torch.tensor(alike & (servers[:, None] != servers))


def loss_of(cosines, owners, same):
    """Each query should pick its tool, and, with half the weight, each tool its queries."""
    logits = (SHARPNESS * cosines).masked_fill(same[owners], -1e4)
    own = functional.one_hot(owners, len(same)).bool()
    right, wrong = logits[own], logits.masked_fill(own, -1e4).logsumexp(0)[owners]
    return functional.cross_entropy(logits, owners) + 0.5 * functional.softplus(wrong - right).mean()


def train(encoder, data, passes, rate, out):
    tools = list(data)
    texts = [tool_texts(tool) for tool in tools]
    tool_vectors, query_vectors = torch.zeros(2, len(tools), WIDTH)
    optimizer = torch.optim.AdamW(encoder.factors.values(), rate)
    step = 0
    for done in range(passes):
        groups = list(groups_by_confusion(tool_vectors, query_vectors)) if done % 3 else groups_by_server(tools)
        random.shuffle(groups)
        losses = []
        for at in range(0, len(groups), GROUPS_IN_BATCH):
            step += 1
            optimizer.param_groups[0]["lr"] = rate * min(step / WARM_UP, 1 - (done + at / len(groups)) / passes)
            rows = list(chain(*groups[at : at + GROUPS_IN_BATCH]))
            asked = [random.sample(data[tools[row]], min(QUERIES_PER_TOOL, len(data[tools[row]]))) for row in rows]
            owners = torch.repeat_interleave(torch.tensor([*map(len, asked)]))
            queries = encoder([with_slip(query["query"]) for query in chain(*asked)], QUERY_TOKENS)
            views = [texts[row][0] if random.random() < 0.6 else random.choice(texts[row]) for row in rows]
            vectors = encoder(views, TOOL_TOKENS)
            loss = loss_of(queries @ vectors.T, owners, same_tools([tools[row] for row in rows], vectors.detach()))
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(encoder.factors.values(), 1)
            optimizer.step()
            tool_vectors[rows] = vectors.detach()
            query_vectors[rows] = functional.normalize(torch.zeros_like(vectors).index_add(0, owners, queries.detach()))
            losses.append(loss.item())
            if step % 20 == 0:
                print(f"Step {step}: loss {np.mean(losses[-20:]):.3f}, {time.process_time():.0f} s of CPU", flush=True)
        encoder.save(out)
        print(f"Pass {done + 1} of {passes} is saved.", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the .npz file to write")
    parser.add_argument("--start", type=Path, help="an adapter to go on from")
    parser.add_argument("--passes", type=int, default=4)
    parser.add_argument("--rate", type=float, default=1e-3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random.seed(0)
    data = tuning_data.load(held_out=False)
    print(f"{sum(map(len, data.values())):,} queries on {len(data):,} tools", flush=True)
    train(Encoder(options.start), data, options.passes, options.rate, options.out)


if __name__ == "__main__":
    main()
