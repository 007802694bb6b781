"""Stored keys, streams and durables."""

import asyncio
import datetime
import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import latchbus
from latchbus import Bus, From, Kind

TIMEOUT = 60


@pytest.fixture
def orders(bus):
    with bus.stream("orders", pattern="orders/#") as stream:
        bus["orders/1"], bus["orders/2"] = "one", "two"
        yield stream


def offsets(source):
    return [message.offset for message in iter(source.try_next, None)]


def test_a_backup_opens_beside_the_original(bus, orders, directory):
    bus.backup(directory / "copy")
    bus["orders/3"] = "later"
    with Bus.open("copy", store_dir=directory / "copy") as copy:
        assert offsets(copy.stream("orders").read()) == [1, 2]


def test_stored_keys_and_types_outlive_their_bus(bus, directory):
    gain = latchbus.describe("Gain", [("p", "f8")])
    bus.persist("config/#", "always")
    bus.put_as("config/gain", gain, (7,))
    bus["scratch"] = "x"
    bus.sync()
    bus.close()
    Bus.remove("test")

    report = Bus.salvage(directory / "store")
    assert (report.repairs, report.lost) == ([], 0)
    with bus.reopen() as again:
        assert list(again) == ["config/gain"] and again["config/gain"].as_(gain)["p"] == 7
        assert again.persisted() == ["config/#"]
        assert again.unpersist("config/#") and not again.unpersist("config/#")


def test_a_stream_is_read_from_any_place(bus, orders):
    assert orders.append(b"\x07" * 5000, key="big") == 3
    del bus["orders/1"]
    first, _, big, erase = orders.read().next_batch(9)
    assert (first.key, first.text(), first.seq, first.deliveries) == ("orders/1", "one", 1, 1)
    assert abs(first.wall_time - time.time()) < TIMEOUT
    assert (big.key, big.seq, big.array().sum(), erase.kind) == ("big", 0, 35000, Kind.erased)
    with pytest.raises(ValueError):
        first.ack()

    assert offsets(orders.read(3)) == offsets(orders.read(From.at(3))) == [3, 4]
    assert offsets(orders.read(From.end())) == []
    assert offsets(orders.read(datetime.datetime(2001, 1, 1))) == [1, 2, 3, 4]
    assert offsets(orders.read(From(time=time.time() + 3600))) == []


def test_a_view_of_a_message_outlives_its_stream(bus):
    with bus.stream("log") as log:
        log.append(b"\x07" * 5000)
        view = next(log.read()).array()
    assert bus.remove_stream("log") and not bus.remove_stream("log")
    bus.stream("log").append(b"\xee" * 5000)
    process = multiprocessing.get_context("fork").Process(target=view.sum)
    process.start()
    process.join()
    assert process.exitcode == 0 and bytes(view) == b"\x07" * 5000


def test_options_are_kept_and_reported(bus):
    with pytest.raises(latchbus.NotFoundError):
        bus.stream("log", create=False)
    bus.stream("log", sync="always", max_bytes=1 << 20, max_age=3600, segment_bytes=64 << 10)
    log = bus.stream("log")
    log.durable("d", ack_wait=2.5, max_deliveries=3, dead_letter="dead", max_pending=8)
    log.append("x")
    log.sync()
    (info,) = bus.streams()
    assert info == log.info() and (info.name, info.last, info.synced) == (log.name, 1, 1)
    assert (info.sync, info.max_bytes, info.max_age) == (latchbus.Sync.always, 1 << 20, 3600)
    assert (info.segment_bytes, info.until_acknowledged) == (64 << 10, False)
    (durable,) = log.durables()
    assert durable == log.durable("d", create=False).info() and durable.lag == 1
    assert (durable.ack_wait, durable.max_deliveries, durable.dead_letter) == (2.5, 3, "dead")
    with pytest.raises(latchbus.ConflictError):
        log.durable("d", max_pending=9)


def test_a_with_block_settles_a_message(orders):
    billing = orders.durable("billing", pattern="orders/2")
    with pytest.raises(ZeroDivisionError), next(billing) as message:
        assert message.extend()
        1 / 0
    next(billing)  # Dropped, and so given back too.
    with next(billing) as message:
        assert (message.text(), message.deliveries) == ("two", 3)
    assert not message.ack() and billing.try_next() is None
    assert (billing.info().acknowledged, billing.info().redelivered) == (2, 2)

    orders.rewind("billing")
    assert next(billing).offset == 2
    assert orders.remove_durable("billing")
    with pytest.raises(latchbus.RemovedError):
        billing.try_next()


def test_a_durable_starts_where_it_is_told_and_filters(bus, orders):
    dear = orders.durable("dear", start=From.end(), where=latchbus.Filter("price > 50"))
    bus["orders/3"], bus["orders/4"] = '{"price": 1}', '{"price": 60}'
    assert [message.key for message in dear.next_batch(9, TIMEOUT)] == ["orders/4"]


def test_async_for_hears_a_message_that_was_put_off(orders):
    async def work():
        heard = []
        async for message in orders.durable("billing", pattern="orders/1"):
            heard.append(message.deliveries)
            if len(heard) == 2:
                return heard
            message.nack(delay=0.05)

    assert asyncio.run(asyncio.wait_for(work(), TIMEOUT)) == [1, 2]


def test_other_threads_acknowledge_while_one_takes(bus):
    jobs = bus.stream("jobs")
    for _ in range(500):
        jobs.append("x")
    worker = jobs.durable("worker", max_pending=8)
    with ThreadPoolExecutor(3) as pool:
        settled = [pool.submit(next(worker).ack) for _ in range(500)]
    assert all(each.result() for each in settled) and worker.info().acknowledged == 500


def test_a_killed_workers_message_goes_to_another(orders, start_python):
    script = start_python(
        """
        message = next(bus.stream("orders").durable("billing", pattern="orders/1"))
        print(message.deliveries)
        signal.pause()
        """
    )
    assert script.stdout.readline() == "1\n"
    billing = orders.durable("billing")
    assert billing.try_next() is None
    script.kill()
    assert asyncio.run(billing.next_async(TIMEOUT)).deliveries == 2
