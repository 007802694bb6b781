import asyncio
import signal
import threading
import time

import numpy
import pytest
from waits import TIMEOUT, await_sleep

import latchbus

Goal = latchbus.describe("Goal", numpy.dtype([("x", "f8"), ("y", "f8")]))


def test_a_call_brings_progress_and_a_reply(bus):
    call = bus.client("work").send("go")
    assert call.try_get() is None and call.next_progress(0) is None
    request = bus.server("work").try_next()
    assert request.value.text() == "go" and not request.cancelled
    assert request.progress("half") and request.progress(0.75, float)
    with pytest.raises(TimeoutError, match="in time: pid .* still at work"):
        call.get(0.01)
    assert request.reply(b"done")
    half, most = call
    assert (half.text(), most.as_()) == ("half", 0.75)
    assert call.get().text() == call.try_get().text() == "done"


def test_types_are_packed_checked_and_listed(bus):
    server = bus.server("plan", Goal, float)
    with pytest.raises(latchbus.TypeMismatchError):
        bus.client("plan")
    client = bus.client("plan", Goal, float)
    with pytest.raises(latchbus.InvalidArgumentError):
        client.send({"x": 1})
    call = client.send({"x": 3, "y": 4})
    [service] = bus.stats().services
    assert [service] == bus.services() and latchbus.same_type(service.request_schema, Goal)
    assert (service.name, len(service.servers), service.clients[0].waiting) == ("plan", 1, 1)
    request = server.next(TIMEOUT)
    request.reply(request.value["x"] + request.value["y"])
    assert call.get() == 7


def test_each_way_of_failing_has_its_exception(bus):
    server, client = bus.server("work"), bus.client("work", max_calls=1)
    call = client.send("go")
    with pytest.raises(latchbus.FullError):
        client.send("more")
    server.try_next().fail("no path")
    with pytest.raises(latchbus.RejectedError, match="^no path$"):
        call.get()

    call = client.send("go")
    with pytest.raises(ZeroDivisionError), server.try_next() as request:
        request.reply(1 / 0)
    with pytest.raises(latchbus.RejectedError, match="^ZeroDivisionError: division by zero$"):
        call.get()

    call = client.send("go")
    server.try_next()
    with pytest.raises(latchbus.RejectedError, match="dropped"):
        call.try_get()

    call = client.send("go")
    assert call.cancel()
    with pytest.raises(latchbus.CallCancelledError):
        call.get()

    with pytest.raises(latchbus.CallTimeoutError) as caught:
        client.call_blocking("go", 0.001)
    assert caught.value.code == latchbus.Errc.timeout and server.try_next() is None


def test_loans_go_both_ways_with_no_copy(bus):
    server, client = bus.server("work"), bus.client("work")
    loan = client.loan(1 << 20)
    loan.array()[:] = 7
    place = loan.array().ctypes.data
    call = client.send(loan)
    request = server.try_next()
    assert loan.closed and request.value.array().ctypes.data == place

    loan = request.loan(1 << 20)
    numpy.add(request.value.array(), 1, out=loan.array())
    place = loan.array().ctypes.data
    request.reply(loan)
    assert call.get().array().ctypes.data == place and (call.get().array() == 8).all()


def test_many_tasks_await_their_own_replies_in_any_order(bus):
    async def serve(server):
        requests = [await server.next_async(TIMEOUT) for _ in range(200)]
        for request in reversed(requests):
            request.reply(-request.value)
            await asyncio.sleep(0)

    async def main():
        client = bus.client("work", int, int)
        calls = [client.call(number, TIMEOUT) for number in range(200)]
        return await asyncio.gather(*calls, serve(bus.server("work", int, int)))

    assert asyncio.run(main())[:-1] == [-number for number in range(200)]


def test_loops_in_several_threads_share_a_client(bus, start_python):
    start_python("""
        for request in bus.server("echo", int, int):
            request.reply(request.value)
    """)
    client = bus.client("echo", int, int)
    replies = {}

    async def count(first):
        replies[first] = [await client.call(first + step, TIMEOUT) for step in range(100)]

    threads = [threading.Thread(target=asyncio.run, args=[count(first)]) for first in (0, 100)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert replies[0] + replies[100] == list(range(200))


def test_a_task_hears_of_progress_and_its_cancelling_reaches_the_server(bus):
    async def main():
        server, client = bus.server("work"), bus.client("work")
        call = client.send("go")
        request = await server.next_async(TIMEOUT)
        reports = aiter(call)
        first = asyncio.ensure_future(anext(reports))
        await asyncio.sleep(0.01)
        request.progress("half")
        assert (await first).text() == "half"
        request.reply("done")
        assert [report async for report in reports] == []

        task = asyncio.create_task(client.call("go"))
        request = await server.next_async(TIMEOUT)
        task.cancel()
        await asyncio.wait([task])
        assert request.cancelled
        with pytest.raises(latchbus.CallTimeoutError):
            await client.call("go", 0.01)

    asyncio.run(main())


@pytest.mark.parametrize("end", ["cancel", "close the call", "close the client"])
def test_a_waiting_task_ends_with_its_call_or_client(bus, end):
    async def main():
        client = bus.client("work")
        call = client.send("go")
        task = asyncio.create_task(call.get_async(TIMEOUT))
        await asyncio.sleep(0.01)
        {"cancel": call.cancel, "close the call": call.close}.get(end, client.close)()
        with pytest.raises(latchbus.Error, match="cancelled|closed"):
            await task

    asyncio.run(main())


def test_a_task_hears_of_its_servers_death(bus, start_python):
    start_python("""
        import os
        request = bus.server("work").next()
        os.kill(os.getpid(), signal.SIGKILL)
    """)
    with pytest.raises(latchbus.ServerLostError):
        asyncio.run(bus.client("work").call("go", TIMEOUT))


@pytest.mark.parametrize("wait", ["blocking", "awaiting"])
def test_a_caller_hears_of_a_death_within_100_ms(bus, start_python, wait):
    def delay():
        server = start_python("""
            import os, time
            request = bus.server("work").next()
            time.sleep(0.05)  # Until the caller is asleep.
            print(time.monotonic())
            os.kill(os.getpid(), signal.SIGKILL)
        """)
        with bus.client("work") as client, pytest.raises(latchbus.ServerLostError):
            if wait == "blocking":
                client.call_blocking("go", TIMEOUT)
            else:
                asyncio.run(client.call("go", TIMEOUT))
        return time.monotonic() - float(server.stdout.readline())

    # A busy machine may hold up any one attempt.
    assert any(delay() < 0.1 for _ in range(10))


def test_ctrl_c_ends_a_blocking_call_and_gives_it_up(bus, start_python):
    server = bus.server("work")
    caller = start_python("""
        try:
            bus.client("work").call_blocking("go")
        except KeyboardInterrupt:
            print("interrupted")
            signal.pause()
    """)
    request = server.next(TIMEOUT)
    await_sleep(caller.pid)
    caller.send_signal(signal.SIGINT)
    assert caller.stdout.readline() == "interrupted\n" and request.cancelled


def test_tensors_and_arrays_go_by_copy_or_in_loans(bus):
    types = (latchbus.tensor_schema(), latchbus.array_schema(Goal))
    server, client = bus.server("find", *types), bus.client("find", *types)
    loan = client.loan((48, 64), "uint8")
    loan.array()[:] = 3
    for image in (numpy.full((48, 64), 3, "uint8"), loan):
        call = client.send(image)
        request = server.try_next()
        assert request.value.shape == (48, 64) and request.value[47, 63] == 3
        request.reply([(1, 2), (3, 4)])
        assert list(call.get().items["y"]) == [2, 4]
