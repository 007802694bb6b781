"""Subscribers beside threads, signals, asyncio and multiprocessing."""

import asyncio
import itertools
import multiprocessing
import os
import select
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from waits import TIMEOUT, await_sleep

import latchbus
from latchbus import Kind


@pytest.fixture
def waiting():
    """Starts a call on another thread, and gives its future once it sleeps."""
    with ThreadPoolExecutor(1) as pool:
        thread_id = pool.submit(threading.get_native_id).result()

        def waiting(call):
            began = threading.Event()
            future = pool.submit(lambda: began.set() or call())
            began.wait()
            await_sleep(thread_id)
            return future

        yield waiting


def test_a_subscriber_hears_current_values_and_then_changes(bus):
    bus["a"], bus["c"] = "old", "late"
    subscriber = bus.subscribe(["a", "b"])
    assert not subscriber.caught_up
    bus["b"] = "new"
    del bus["a"]
    heard = []
    while update := subscriber.next(0):
        heard.append((update.key, update.kind, update.text()))
    assert heard == [("a", Kind.created, "old"), ("b", Kind.created, "new"), ("a", Kind.erased, "")]
    subscriber.add("c")
    assert next(subscriber).key == "c" and subscriber.caught_up
    subscriber.restart()
    assert [update.key for update in subscriber.next_batch(1)] == ["b"]
    assert [update.key for update in subscriber.next_batch(9)] == ["c"]


def test_subscriber_options_take_effect(bus):
    bus["held"] = "same"
    latest = bus.subscribe("#", delivery="latest", known={"held": bus["held"].hash, "gone": 5})
    notices = bus.subscribe("#", start="now", keys_only=True, kinds=Kind.updated | Kind.erased)
    bus["k"] = "1"
    assert [update.key for update in latest.next_batch(9)] == ["gone", "k"]
    bus["k"], bus["k"] = "2", "3"
    assert (next(latest).missed, latest.missed) == (1, 1)
    assert [(update.seq, update.size) for update in notices.next_batch(9)] == [(2, 0), (3, 0)]


def test_an_error_in_a_batch_waits_for_the_next_call(bus):
    subscriber = bus.subscribe("#", where="x > 0")
    bus.put_as("a", latchbus.describe("WithX", [("x", "i4")]), (1,))
    bus.put_as("b", latchbus.describe("WithoutX", [("y", "i4")]), (1,))
    assert [update.key for update in subscriber.next_batch(9)] == ["a"]
    with pytest.raises(ValueError, match="WithoutX"):
        subscriber.next_batch(9, 0)
    assert subscriber.try_next() is None


def test_a_time_out_is_in_seconds(bus):
    subscriber = bus.subscribe("k")
    for wait in subscriber.next, lambda timeout: asyncio.run(subscriber.next_async(timeout)):
        began = time.monotonic()
        assert wait(0.12) is None and wait(-1) is None
        assert 0.12 <= time.monotonic() - began < TIMEOUT


def test_select_takes_a_subscriber(bus):
    subscriber = bus.subscribe("k")
    assert select.select([subscriber], [], [], 0)[0] == []
    bus["k"] = "x"
    assert select.select([subscriber], [], [], 0)[0] == [subscriber]


def test_another_thread_uses_a_subscriber_that_is_waiting(bus, waiting):
    bus["other"] = "x"
    with bus.subscribe("k") as subscriber:
        update = waiting(subscriber.next)
        assert subscriber.try_next() is None
        subscriber.add("other")
        assert update.result(TIMEOUT).key == "other"


@pytest.mark.parametrize("how", ["interrupt", "close"])
@pytest.mark.parametrize("loop", ["for", "async for"])
def test_another_thread_ends_a_loop(bus, waiting, how, loop):
    async def gather():
        return [update async for update in subscriber]

    with bus.subscribe("k") as subscriber:
        updates = waiting(lambda: list(subscriber) if loop == "for" else asyncio.run(gather()))
        getattr(subscriber, how)()
        assert updates.result(TIMEOUT) == []
    with pytest.raises(ValueError, match="closed"):
        subscriber.next()


def test_an_interrupt_ends_one_wait_and_loses_nothing(bus):
    subscriber = bus.subscribe("k")
    bus["k"] = "x"
    subscriber.interrupt()
    assert subscriber.next() is None and subscriber.next(0).text() == "x"


def test_threads_share_a_publisher_and_a_subscriber(bus):
    publisher = bus.publisher("k", backpressure=True)
    subscriber = bus.subscribe("k", queue_depth=16)
    with ThreadPoolExecutor(6) as pool:
        sent = [pool.submit(lambda: [publisher.publish("x") for _ in range(500)]) for _ in "abc"]
        heard = [pool.submit(lambda: [next(subscriber).seq for _ in range(500)]) for _ in "abc"]
    for numbers in sent, heard:
        assert sorted(itertools.chain(*(each.result() for each in numbers))) == [*range(1, 1501)]


def test_back_pressure_waits_for_room_or_its_time_out(bus, waiting):
    patient = bus.publisher("k", backpressure=True)
    hasty = bus.publisher("k", backpressure=True, backpressure_timeout=0.12)
    with bus.subscribe("k", queue_depth=4):
        while hasty.try_publish("x"):
            pass
        began = time.monotonic()
        with pytest.raises(latchbus.FullError, match="queue"):
            hasty.publish("x")
        assert time.monotonic() - began >= 0.12
        published = waiting(lambda: [patient.publish("x") for _ in range(200)])
        assert not published.done()
    assert len(published.result(TIMEOUT)) == 200
    with pytest.raises(latchbus.FullError, match="is full"):
        patient.publish(bytes(65 << 20))


WAITS = {
    "next": "bus.subscribe('k').next()",
    "spinning": "bus.subscribe('k', spin=float('inf')).next()",
    "async for": "import asyncio; asyncio.run(bus.subscribe('k').next_async())",
    "durable": "bus.stream('s').durable('d').next(1e6)",
    "back-pressure": "s = bus.subscribe('k'); p = bus.publisher('k', backpressure=True); "
    "[p.publish('x') for _ in range(10**6)]",
}


@pytest.mark.parametrize("wait", WAITS)
def test_ctrl_c_ends_a_wait(start_python, wait):
    script = start_python(f"print('ready'); {WAITS[wait]}")
    assert script.stdout.readline() == "ready\n"
    if wait == "spinning":
        time.sleep(0.1)  # It never sleeps. A signal that comes early must end it too.
    else:
        await_sleep(script.pid)
    script.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in script.communicate(timeout=TIMEOUT)[1]


def test_python_exits_cleanly_while_daemon_threads_wait(start_python):
    script = start_python(
        """
        import threading, time

        class SlowExit:
            def __del__(self, sleep=time.sleep):
                sleep(0.15)  # The waiters ask for the GIL meanwhile.

        for _ in range(3):
            threading.Thread(target=bus.subscribe("k").next, daemon=True).start()
        slow = SlowExit()
        """
    )
    assert script.communicate() == ("", "") and script.returncode == 0


def test_async_for_hears_another_process(bus, start_python):
    async def hear():
        with bus.subscribe("k") as subscriber:
            start_python("for number in range(500): bus.put('k', str(number))")
            return [int((await anext(subscriber)).text()) for _ in range(500)]

    assert asyncio.run(hear()) == list(range(500))


def test_a_busy_async_loop_lets_other_tasks_run(bus):
    async def echo():
        other = asyncio.create_task(asyncio.sleep(0))
        bus["k"] = "x"
        async for update in bus.subscribe("k"):
            if other.done() or update.seq == 1000:
                return update.seq
            bus["k"] = "x"

    assert asyncio.run(echo()) < 1000


def test_a_slow_async_handler_delays_a_task_that_is_due_by_one_item(bus):
    async def handle():
        subscriber = bus.subscribe("k")
        for _ in range(100):
            bus["k"] = "x"
        await subscriber.next_async()
        other = asyncio.create_task(asyncio.sleep(0.001))
        await asyncio.sleep(0)  # Starts its timer.
        async for update in subscriber:
            if other.done():
                return update.seq
            time.sleep(0.005)  # The handler's work.

    assert asyncio.run(asyncio.wait_for(handle(), TIMEOUT)) <= 3


def test_tasks_share_a_subscriber_and_cancelling_loses_nothing(bus):
    subscriber = bus.subscribe("k")

    async def share():
        first, second, cancelled = [asyncio.create_task(subscriber.next_async()) for _ in "abc"]
        await asyncio.sleep(0)
        bus["k"] = "1"
        cancelled.cancel()
        await asyncio.wait([first, second], return_when=asyncio.FIRST_COMPLETED)
        bus["k"] = "2"
        return {update.text() for update in await asyncio.gather(first, second)}

    assert asyncio.run(share()) == {"1", "2"}
    bus["k"] = "3"
    descriptors = len(os.listdir("/proc/self/fd"))
    assert asyncio.run(subscriber.next_async()).text() == "3"
    assert asyncio.run(subscriber.next_async(0.01)) is None
    assert len(os.listdir("/proc/self/fd")) == descriptors


def test_removing_the_bus_ends_an_async_wait(directory):
    async def wait():
        asyncio.get_running_loop().call_soon(latchbus.Bus.remove, "doomed")
        await latchbus.Bus.open("doomed").subscribe("k").next_async(TIMEOUT)

    with pytest.raises(latchbus.RemovedError):
        asyncio.run(wait())


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_bus_is_passed_to_a_pool(bus, directory, method):
    passed = latchbus.Bus.open("test", directory=directory)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.starmap(latchbus.Bus.put, [(passed, "k", "1"), (passed, "k", "2")]) == [1, 2]
        with pytest.raises(latchbus.InvalidArgumentError, match=r"\$"):
            pool.apply(latchbus.Bus.put, (passed, "$k", ""))
    assert bus["k"].text() == "2"


def test_a_forked_child_must_reopen_and_harms_nobody(bus, waiting):
    def child():
        for call in subscriber.next, lambda: bus.put("k", ""):
            with pytest.raises(latchbus.ForkedError, match="reopen"):
                call()
        subscriber.close()
        bus.close()
        bus.reopen().put("k", "from the child")

    with bus.subscribe("k") as subscriber:
        update = waiting(subscriber.next)
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join()
        assert process.exitcode == 0 and update.result(TIMEOUT).text() == "from the child"
