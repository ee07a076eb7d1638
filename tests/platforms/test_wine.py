"""Windows Python, under Wine, imports every test and runs those marked `windows`."""

import pytest
from support import wine


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.usefixtures("model_cache")
def test_the_suite_collects_on_windows_and_the_marked_tests_pass(tmp_path):
    arguments = ("-m", "pytest", "-m", "windows", "-p", "no:cacheprovider", "--tb=short", "--timeout=600")
    done = wine.run_python(tmp_path, *arguments, variables={"CI": "true"})

    assert done.returncode == 0 and "platform win32" in done.stdout and "SKIPPED" not in done.stdout, done.stdout
