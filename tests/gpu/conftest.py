"""Lets these tests run side by side, as under `pytest -n 8`, but for those that are marked `alone`."""

import fcntl
import os
import tempfile
from pathlib import Path

import pytest

from support.gpu import have_gpu

TESTS_BETWEEN_SLOW_ONES = 4


def pytest_collection_modifyitems(items):
    # Each of those waits for all others to end, so they are kept together.
    items.sort(key=lambda item: item.get_closest_marker("alone") is not None)
    # The slow ones go first, and apart, since a worker starts with a few neighbours.
    slow = [item for item in items if item.get_closest_marker("slow")]
    items[:] = [item for item in items if item not in slow]
    for place, item in enumerate(slow):
        items.insert(TESTS_BETWEEN_SLOW_ONES * place, item)


@pytest.fixture(autouse=True)
def turn_on_the_gpu(request):
    if not have_gpu():
        pytest.skip("there is no GPU")
    with Path(tempfile.gettempdir(), f"cutape-gpu-tests-{os.getuid()}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if request.node.get_closest_marker("alone") else fcntl.LOCK_SH)
        yield
