"""Download the model through a window's proxy. The hub's client reads only its own process's variables."""

import os
import subprocess
import sys
from collections.abc import Mapping

from toolsift.errors import ModelError
from toolsift.search import model


def download(source: model.Source, network: Mapping[str, str]) -> model.ModelFiles:
    """`network` has the proxy and certificate variables."""
    if network.items() <= os.environ.items() or not isinstance(source, str):
        return model.download(source)
    command, environment = [sys.executable, "-P", "-m", __name__, source], {**os.environ, **network}
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode or not (files := model.find(source)):
        raise ModelError(
            done.stdout.decode(errors="replace").strip() or f"Could not download the search model {source}."
        )
    return files


if __name__ == "__main__":
    try:
        model.download(sys.argv[1])
    except ModelError as error:
        print(error)
        sys.exit(1)
