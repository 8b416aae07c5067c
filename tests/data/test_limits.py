"""Oversized input is refused in a process that has little memory and little time."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_oversized_input_is_refused_under_a_cap(tmp_path):
    script = Path(__file__).with_name("oversized.py")
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    messages = done.stdout.splitlines()
    assert len(messages) == 14
    assert all("limit" in message for message in messages)
