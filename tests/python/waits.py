"""Waits for what other threads and processes do."""

import time
from pathlib import Path

#: Long enough for any wait that should succeed, on a loaded machine.
TIMEOUT = 60


def await_sleep(thread_id):
    """Returns once that thread has been seen asleep in the kernel for a while."""
    stat = Path(f"/proc/{thread_id}/task/{thread_id}/stat")
    deadline = time.monotonic() + TIMEOUT
    looks = 0
    while looks < 5:
        assert time.monotonic() < deadline
        looks = looks + 1 if stat.read_text().rpartition(")")[2].split()[0] == "S" else 0
        time.sleep(0.002)
