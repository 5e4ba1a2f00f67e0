"""Lets these tests run side by side, as under `pytest -n 8`, but for those that are marked `alone`."""

import fcntl
import os
import tempfile
from pathlib import Path

import pytest

from support.gpu import have_gpu


def pytest_collection_modifyitems(items):
    # Each of those waits for all others to end, so they are kept together.
    items.sort(key=lambda item: item.get_closest_marker("alone") is not None)


@pytest.fixture(autouse=True)
def turn_on_the_gpu(request):
    if not have_gpu():
        pytest.skip("there is no GPU")
    with Path(tempfile.gettempdir(), f"cutape-gpu-tests-{os.getuid()}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if request.node.get_closest_marker("alone") else fcntl.LOCK_SH)
        yield
