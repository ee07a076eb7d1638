"""Convert five public specs beside fastmcp, and search one of them. docs/benchmarks.md has the method."""

import gc
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from peer_installs import QUIET, VERSIONS, programs_of
from search_sets import ROOT, print_table

from toolsift import ToolIndex
from toolsift.openapi.conversion import convert
from toolsift.openapi.document import parse
from toolsift.openapi.references import bundle

DATA = ROOT.parent / "shared" / "data" / "openapi"
SPECS = ("kubernetes.json", "github.json", "stripe.yaml", "slack.json", "tmdb.json")
PEER = f"fastmcp {VERSIONS['fastmcp']}"


def converted(data):
    return convert(bundle("https://api.test/spec", lambda _: data))


def timed(work, data):
    """Its outcome, and the CPU seconds that it took."""
    gc.collect()
    started = time.process_time()
    return work(data), time.process_time() - started


def ask_peer(task, spec, *given):
    """fastmcp takes a parsed spec, so it is handed JSON and its parsing is not timed."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "spec.json")).write_text(json.dumps(spec))
        command = [programs_of("fastmcp") / "python", Path(__file__).with_name("openapi_fastmcp.py"), task, file]
        return json.loads(subprocess.check_output(command, input=json.dumps(given).encode()))


def conversion_rows():
    for name in SPECS:
        data = (DATA / name).read_bytes()
        (result, whole), (spec, parsing) = timed(converted, data), timed(parse, data)
        peer = ask_peer("convert", spec)
        theirs = f"{peer['seconds']:.2f} ({peer['tools']:,} tools)" if peer else "refuses it"
        yield name, f"{len(result.tools):,}", f"{whole:.2f}", f"{whole - parsing:.2f}", theirs


def repeated(text, copies):
    """A spec with each path and component that many times, under new names."""
    spec = json.loads(text) | {"paths": {}, "components": {}}
    kinds = list(json.loads(text)["components"])
    for number in range(copies):
        copy = text.replace('"operationId": "', f'"operationId": "c{number}')
        for kind in kinds:
            copy = copy.replace(f"#/components/{kind}/", f"#/components/{kind}/c{number}")
        copy = json.loads(copy)
        spec["paths"] |= {f"/c{number}{path}": item for path, item in copy["paths"].items()}
        for kind, parts in copy["components"].items():
            spec["components"].setdefault(kind, {}).update({f"c{number}{name}": part for name, part in parts.items()})
    return json.dumps(spec).encode()


def scaling_rows():
    text = json.dumps(json.loads((DATA / "github.json").read_bytes()))
    for copies in (1, 2, 8):
        data = repeated(text, copies)
        tools, seconds = timed(lambda data: len(converted(data).tools), data)
        yield f"{tools:,}", f"{len(data) / 1e6:.1f}", f"{seconds:.2f}", f"{1000 * seconds / tools:.2f}"


def recall_rows():
    """Of the operations that a query needs, the share that one search finds."""
    result = converted(data := (DATA / "tmdb.json").read_bytes())
    routes = {name: f"{own.method} {own.path}" for name, own in result.api.operations.items()}
    labelled = json.loads((DATA / "tmdb-queries.json").read_bytes())
    queries = [entry["query"] for entry in labelled]
    # Four labels have a stray space, and one misnames a path parameter.
    needed = [
        {step.strip().replace("person/{movie_id}", "person/{person_id}") for step in e["solution"]} for e in labelled
    ]
    assert set().union(*needed) <= set(routes.values())

    index = ToolIndex()
    index.add("tmdb", result.tools)
    answers = {
        label: [[routes[hit.name] for hit in index.search(query, 10, semantic_weight=weight)] for query in queries]
        for label, weight in (("toolsift", None), ("toolsift, keywords only", 0))
    }
    for label, found in (answers | {PEER: ask_peer("search", parse(data), queries)}).items():
        shares = (
            [len(own & {*hits[:depth]}) / len(own) for own, hits in zip(needed, found, strict=True)]
            for depth in (5, 10)
        )
        yield label, *(f"{100 * fmean(share):.1f}" for share in shares)


def main():
    if not DATA.is_dir():
        sys.exit(f"The specs are not in {DATA}. See docs/benchmarks.md.")
    os.environ.update(QUIET)
    print_table(("CPU seconds", "Tools", "toolsift", "Without parsing", PEER), conversion_rows())
    print_table(("Operations", "MB", "CPU seconds", "ms for each"), scaling_rows())
    print_table(("TMDB", "Recall at 5", "Recall at 10"), recall_rows())


if __name__ == "__main__":
    main()
