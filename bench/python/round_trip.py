"""Round trips between two Python processes, beside pyzmq: round_trip.py 32B|loans RESULTS_FILE.

The same two processes play each game in turn, in short trials, and a ratio is the median over the
rounds. Every message carries its number, which both sides check.
"""

from __future__ import annotations

import importlib.util
import json
import multiprocessing
import os
import signal
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import latchbus

ROUNDS = {"32B": 100, "loans": 1000}
TRIPS_A_TRIAL = 200
#: A lost message would leave both sides polling for ever.
TIMEOUT_SECONDS = 120
KIB = 1024


class Link(NamedTuple):
    send: Callable[[bytes], object]
    receive: Callable[[], bytes]


class Side:
    """One process's ends of every link."""

    def __init__(self, directory: Path, name: str, other: str) -> None:
        import zmq

        self.bus = latchbus.Bus.open("bench", directory=directory)
        self.name, self.other = name, other
        self.zmq: Any = zmq
        # A PAIR over a Unix socket is the shortest path that ZeroMQ has between processes.
        self.socket = self.zmq.Context.instance().socket(self.zmq.PAIR)
        (self.socket.bind if name == "ping" else self.socket.connect)(f"ipc://{directory}/zmq")

    def ends(self, game: str, **options: Any) -> tuple[latchbus.Publisher, latchbus.Subscriber]:
        return (
            self.bus.publisher(f"{game}/{self.other}"),
            self.bus.subscribe(f"{game}/{self.name}", **options),
        )

    def latchbus_polled(self) -> Link:
        publisher, subscriber = self.ends("polled")

        def receive() -> bytes:
            while (update := subscriber.try_next()) is None:
                pass
            return bytes(update.bytes())

        return Link(publisher.publish, receive)

    def latchbus_sleeping(self) -> Link:
        publisher, subscriber = self.ends("sleeping", spin=0)
        return Link(publisher.publish, lambda: bytes(next(subscriber).bytes()))

    def latchbus_loans(self, size: int) -> Link:
        publisher, subscriber = self.ends(f"loans/{size}")

        def send(message: bytes) -> None:
            loan = publisher.loan(size)
            loan.bytes()[:32] = message
            publisher.publish(loan)

        def receive() -> bytes:
            while (update := subscriber.try_next()) is None:
                pass
            return bytes(update.bytes()[:32])

        return Link(send, receive)

    def zmq_polled(self) -> Link:
        socket, events, ready = self.socket, int(self.zmq.EVENTS), int(self.zmq.POLLIN)

        def receive() -> bytes:
            # Yielding lets ZeroMQ's own threads run, where there is no processor to spare.
            while not socket.get(events) & ready:
                os.sched_yield()
            message: bytes = socket.recv()
            return message

        return Link(socket.send, receive)

    def zmq_blocking(self) -> Link:
        return Link(self.socket.send, self.socket.recv)

    def links(self, row: str) -> dict[str, Link]:
        if row == "loans":
            return {"4KiB": self.latchbus_loans(4 * KIB), "4MiB": self.latchbus_loans(4096 * KIB)}
        return {
            "polled": self.latchbus_polled(),
            "sleeping": self.latchbus_sleeping(),
            "pyzmq_polled": self.zmq_polled(),
            "pyzmq_blocking": self.zmq_blocking(),
        }


def play(row: str, directory: Path, pings: bool) -> dict[str, list[float]]:
    """The median time of each trial of each game, in nanoseconds."""
    signal.alarm(TIMEOUT_SECONDS)
    side = Side(directory, *(("ping", "echo") if pings else ("echo", "ping")))
    links = side.links(row)
    # Only this thread is pinned. ZeroMQ's have started already, and may run wherever is best.
    os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[-1 if pings else -2]})

    trials: dict[str, list[float]] = {game: [] for game in links}
    for first in range(0, ROUNDS[row] * TRIPS_A_TRIAL, TRIPS_A_TRIAL):
        messages = [(first + trip).to_bytes(32, "little") for trip in range(TRIPS_A_TRIAL)]
        for game, (send, receive) in links.items():
            times = [time.perf_counter_ns()]
            for message in messages:
                if pings:
                    send(message)
                if receive() != message:
                    raise RuntimeError(f"{game}: a message was not the one that was sent")
                if not pings:
                    send(message)
                times.append(time.perf_counter_ns())
            trials[game].append(statistics.median(b - a for a, b in zip(times, times[1:])))
    side.socket.context.destroy(linger=TIMEOUT_SECONDS * 1000)
    return trials


def measure(row: str, directory: Path) -> dict[str, float]:
    echo = multiprocessing.get_context("fork").Process(
        target=play, args=(row, directory, False), daemon=True
    )
    echo.start()
    trials = play(row, directory, True)
    echo.join()

    figures = {f"{game}_ns": statistics.median(times) for game, times in trials.items()}
    if row == "loans":
        ratio = statistics.median(a / b for a, b in zip(trials["4MiB"], trials["4KiB"]))
        return {"time_ns": figures["4MiB_ns"], **figures, "percent_apart": abs(ratio - 1) * 100}
    rounds = zip(trials["polled"], trials["pyzmq_polled"], trials["pyzmq_blocking"])
    faster = statistics.median(min(theirs) / ours for ours, *theirs in rounds)
    return {"time_ns": figures["polled_ns"], **figures, "x_faster": faster}


def main(row: str, results: Path) -> None:
    figures: Mapping[str, float | str]
    if len(os.sched_getaffinity(0)) < 2:
        figures = {"skipped": "it needs two CPUs"}
    elif importlib.util.find_spec("zmq") is None:
        figures = {"skipped": f"{sys.executable} lacks pyzmq (python3-zmq)"}
    else:
        figures = measure(row, results.parent)
    results.write_text(json.dumps(figures))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
