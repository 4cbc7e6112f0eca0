"""The watchdog may pause a run at any moment, and no result may depend on when."""

import subprocess
import sys

import pytest

from tests.support import ROOT

WITH_FREQUENT_PAUSES = """
import sys, pytest
from harness.machine import watchdog
watchdog.PERIOD = 0.0001
sys.exit(pytest.main(sys.argv[1:]))
"""


@pytest.mark.exhaustive
@pytest.mark.parametrize("folder", ["machine", "observe", "testing", "check"])
def test_other_tests_pass_with_hundreds_of_times_as_many_pauses(folder):
    options = ["-q", "-p", "no:cacheprovider", "-m", "not system and not exhaustive"]
    command = [sys.executable, "-c", WITH_FREQUENT_PAUSES, *options, f"tests/harness/{folder}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
