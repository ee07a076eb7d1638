import json
import os

import pytest
from helpers import Home, require, shared
from hypothesis import HealthCheck, settings

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


@pytest.fixture(scope="session")
def model_cache():
    """The standard hub cache, with the default model in it."""
    from huggingface_hub import constants

    from toolsift.defaults import MODEL
    from toolsift.errors import ModelError
    from toolsift.search import model

    try:
        model.find(MODEL) or model.download(MODEL)
    except ModelError as error:
        require(False, f"the search model: {error}")
    return constants.HF_HUB_CACHE


@pytest.fixture
def semantic_home(home, model_cache):
    home.env["HF_HUB_CACHE"] = model_cache
    return home


@pytest.fixture(scope="session")
def real_catalogs():
    return {file.stem: json.loads(file.read_bytes()) for file in sorted(shared("servers").glob("*.json"))}
