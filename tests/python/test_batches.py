"""Batches, deferred wake-ups and locked memory."""

import select
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import latchbus

Point = latchbus.describe("Point", [("x", "f8"), ("y", "f8")])
Padded = latchbus.describe("Padded", [("flag", "u1"), ("x", "f8")])


def test_a_batch_is_an_array_an_iterable_or_a_buffer(bus):
    subscriber = bus.subscribe("#")
    points = bus.publisher("points", Point)
    array = np.array([(1, 2), (0, 0), (3, 4)], Point.dtype)
    assert points.publish_batch(array[::2]) == 2
    assert points.publish_batch(iter([(5, 6), {"x": 7, "y": 8}])) == 4
    assert points.try_publish_batch(array.tobytes()) == 3
    assert points.publish_batch([]) == points.try_publish_batch(array[:0]) == 0
    assert [update.as_()["x"] for update in subscriber.next_batch(99)] == [1, 3, 5, 7, 1, 0, 3]

    assert bus.publisher("gain", float).publish_batch(np.arange(3, dtype="i8")) == 3
    assert [update.as_() for update in subscriber.next_batch(99)] == [0, 1, 2]
    assert bus.publisher("text").publish_batch(b"aabbcc", 2) == 3
    assert [update.text() for update in subscriber.next_batch(99)] == ["aa", "bb", "cc"]


def test_a_batch_has_its_padding_zeroed(bus):
    dirty = np.frombuffer(b"\1" * 32, Padded.dtype)
    bus.publisher("k", Padded).publish_batch(dirty)
    assert bytes(bus["k"]) == b"\1" + bytes(7) + b"\1" * 8


def test_a_malformed_batch_publishes_nothing(bus):
    raw, points = bus.publisher("raw"), bus.publisher("points", Point)
    for publish, words in [
        (lambda: raw.publish_batch(b"abc"), "message_bytes"),
        (lambda: raw.publish_batch(b"abc", 2), "divided"),
        (lambda: raw.try_publish_batch(b"abc", 0), "divided"),
        (lambda: points.publish_batch([(1, 2)], 8), "8 bytes"),
        (lambda: points.publish_batch([(1, 2), (3, "four")]), "Point.y"),
        (lambda: points.publish_batch([bytes(8), bytes(24)]), "item 0 has 8 bytes"),
    ]:
        with pytest.raises(latchbus.Error, match=words):
            publish()
    assert list(bus) == []


def test_a_batch_that_is_refused_says_why(bus):
    publisher = bus.publisher("k")
    with bus.publisher("k", exclusive=True):
        for publish in publisher.publish_batch, publisher.try_publish_batch:
            with pytest.raises(latchbus.ExclusiveError, match="pid"):
                publish(b"ab", 1)


def test_under_back_pressure_a_batch_sends_each_value_once(bus):
    publisher = bus.publisher("k", int, backpressure=True)
    numbers = np.arange(300)
    with ThreadPoolExecutor(1) as pool, bus.subscribe("k", queue_depth=16) as subscriber:
        sent = publisher.try_publish_batch(numbers)
        assert 0 < sent < 300 and publisher.try_publish_batch(numbers[sent:]) == 0
        last = pool.submit(publisher.publish_batch, numbers[sent:])
        assert [subscriber.next(60).as_() for _ in numbers] == list(numbers)
        assert last.result() == 300


def test_deferred_wakes_come_when_they_are_asked_for(directory):
    with pytest.raises(latchbus.InvalidArgumentError, match="wake"):
        latchbus.Bus.open("quiet", wake_interval=1e-9)
    bus = latchbus.Bus.open("quiet", housekeeping_thread=False)
    publisher, sleeper = bus.publisher("k", defer_wakes=True), bus.subscribe("k")
    assert select.select([sleeper], [], [], 0)[0] == []
    publisher.publish("x")
    assert select.select([sleeper], [], [], 0)[0] == []
    bus.wake_sleepers()
    assert select.select([sleeper], [], [], 0)[0] == [sleeper]


def test_residency_shows_what_was_preallocated_and_locked(bus):
    assert bus.residency() == latchbus.Residency(0, 0, 0, "")
    try:
        locked = latchbus.Bus.open("locked", preallocate_bytes=4 << 20, lock_memory=True)
    except latchbus.LimitError as error:
        pytest.skip(str(error))
    residency = locked.residency()
    assert residency.locked_bytes == residency.mapped_bytes >= 4 << 20
