import os

import pytest


@pytest.fixture
def inside(home, monkeypatch):
    """The temporary home, for a `Toolbox` in the test's own process."""
    for name in os.environ.keys() - home.env.keys():
        monkeypatch.delenv(name)
    monkeypatch.setenv("TOOLSIFT_HOME", home.env["TOOLSIFT_HOME"])
    monkeypatch.chdir(home.folder)
    return home
