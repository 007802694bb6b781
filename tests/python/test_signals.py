"""Signals that come while a call waits for a lock."""

import os
import signal

import pytest
from waits import TIMEOUT, await_sleep

import latchbus

WAITER = """
import threading
bus = latchbus.Bus.open("test", lock_timeout=1e6)
publisher = bus.publisher("k")
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print("ready")
signal.sigwait([signal.SIGUSR1])
{before}
print("waiting")
{call}
"""

#: Nearly all its time is spent under the key's lock, where it compares the values.
KEY_HOLDER = """
publisher, large = bus.publisher("k", skip_unchanged=True), bytes(4 << 20)
print("ready")
while True:
    publisher.publish(large)
"""

#: Whoever creates or removes a bus keeps others from doing either.
ADMIN_LOCK_HOLDER = """
print("ready")
while True:
    latchbus.Bus.open("other", capacity_bytes=8 << 20).close()
    latchbus.Bus.remove("other")
"""


def stop_when(process, holds_the_lock):
    """Stops and resumes a process, until it is stopped at the right moment."""
    while True:
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        if holds_the_lock():
            return
        process.send_signal(signal.SIGCONT)
        os.waitid(os.P_PID, process.pid, os.WCONTINUED)
        await_progress(process)


def await_progress(process):
    def nanoseconds_run():
        with open(f"/proc/{process.pid}/schedstat") as figures:
            return int(figures.read().split()[0])

    before = nanoseconds_run()
    while nanoseconds_run() == before:
        os.sched_yield()


def admin_lock_is_held():
    try:
        latchbus.Bus.open("other", capacity_bytes=8 << 20, lock_timeout=0).close()
    except latchbus.BusyError:
        return True
    return False


@pytest.fixture
def block(bus, start_python):
    """Gives a script that is waiting in `call`, and the stopped process that it is waiting for."""
    rival = bus.publisher("k")
    is_holding = {
        KEY_HOLDER: lambda: not rival.try_publish("x"),
        ADMIN_LOCK_HOLDER: admin_lock_is_held,
    }

    def start_until_ready(script):
        process = start_python(script)
        assert process.stdout.readline() == "ready\n"
        return process

    def block(call, before="", by=KEY_HOLDER):
        waiter = start_until_ready(WAITER.format(before=before, call=call))
        holders.append(start_until_ready(by))
        stop_when(holders[-1], is_holding[by])
        waiter.send_signal(signal.SIGUSR1)
        assert waiter.stdout.readline() == "waiting\n"
        await_sleep(waiter.pid)
        return waiter, holders[-1]

    holders = []
    yield block
    for holder in holders:
        holder.kill()
        holder.wait()
    rival.close()


def last_words_after_ctrl_c(script):
    script.send_signal(signal.SIGINT)
    return script.communicate(timeout=TIMEOUT)[1].splitlines()[-1]


@pytest.mark.parametrize("call", ["bus.put('k', '')", "bus.erase('k')", "publisher.publish('')"])
def test_ctrl_c_ends_a_wait_for_a_key(block, call):
    waiter, _ = block(call)
    assert last_words_after_ctrl_c(waiter) == "KeyboardInterrupt"


def test_ctrl_c_ends_a_wait_for_another_threads_turn(block):
    waiter, _ = block(
        "while True: publisher.try_publish('')",
        before="threading.Thread(target=publisher.publish, args=[''], daemon=True).start()",
    )
    assert last_words_after_ctrl_c(waiter) == "KeyboardInterrupt"


def test_ctrl_c_ends_a_wait_to_open_a_bus(block):
    waiter, _ = block("latchbus.Bus.open('other', lock_timeout=1e6)", by=ADMIN_LOCK_HOLDER)
    assert last_words_after_ctrl_c(waiter) == "KeyboardInterrupt"


def test_a_wait_outlasts_a_handler_that_returns(bus, block):
    waiter, holder = block(
        "bus.put('k', 'patient')",
        before="signal.signal(signal.SIGINT, lambda *_: print(bus.put('other', 'handled')))",
    )
    waiter.send_signal(signal.SIGINT)
    assert waiter.stdout.readline() == "1\n"
    holder.kill()
    assert waiter.wait(TIMEOUT) == 0
    assert (bus["k"].text(), bus["other"].text()) == ("patient", "handled")


def test_a_handler_cannot_use_the_handle_that_is_waiting(block):
    waiter, _ = block(
        "publisher.publish('')",
        before="signal.signal(signal.SIGINT, lambda *_: publisher.publish(''))",
    )
    assert "BusyError: a signal handler used a handle" in last_words_after_ctrl_c(waiter)
