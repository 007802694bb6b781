"""Handlers, full queues, and counting a publisher's subscribers."""

import pytest


def test_poll_hands_over_what_is_ready_in_order_up_to_its_limit(bus):
    subscriber = bus.subscribe("k")
    heard = []
    assert subscriber.poll(heard.append) == 0
    for number in range(300):
        bus["k"] = str(number)
    assert [subscriber.poll(heard.append, limit) for limit in (0, 4)] == [0, 4]
    assert [subscriber.poll(heard.append) for _ in range(3)] == [256, 40, 0]
    assert [update.text() for update in heard] == [str(number) for number in range(300)]


@pytest.mark.parametrize("size", [0, 1024, 1025])
def test_a_handler_may_keep_a_view_of_its_update(bus, size):
    kept = []
    with bus.subscribe("k") as subscriber:
        bus["k"], bus["k"] = "first", b"\x07" * size
        subscriber.poll(lambda update: kept.append(memoryview(update)))
        for _ in range(200):
            bus["k"] = b"\xee" * size
            subscriber.poll(lambda update: None)
    assert [bytes(view) for view in kept] == [b"first", b"\x07" * size]


def test_a_handler_that_raises_takes_only_its_own_update(bus):
    subscriber = bus.subscribe("k")
    bus["k"], bus["k"] = "bad", "1"
    with pytest.raises(TypeError, match="callable"):
        subscriber.poll(None)
    with pytest.raises(ValueError, match="bad"):
        subscriber.poll(lambda update: int(update.text()))
    assert subscriber.try_next().text() == "1"


def test_a_handler_may_close_its_subscriber(bus):
    subscriber = bus.subscribe("k")
    bus["k"], bus["k"] = "1", "2"
    assert subscriber.poll(lambda update: subscriber.close()) == 1
    with pytest.raises(ValueError, match="closed"):
        subscriber.poll(print)


def test_a_full_queue_keeps_the_newest_and_counts_the_rest(bus):
    subscriber = bus.subscribe("k", queue_depth=4)
    for _ in range(100):
        bus["k"] = "x"
    heard = []
    subscriber.poll(lambda update: heard.append((update.seq, update.missed)))
    assert heard == [(97, 96), (98, 0), (99, 0), (100, 0)] and subscriber.missed == 96


def test_a_publisher_counts_the_subscribers_to_its_key(bus):
    publisher = bus.publisher("a/1")
    assert publisher.subscriber_count == 0
    with bus.subscribe("a/1"), bus.subscribe("a/#"), bus.subscribe("b"):
        assert publisher.subscriber_count == 2
    assert publisher.subscriber_count == 0
