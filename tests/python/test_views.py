"""Views of values and loans: no copies, and no way to reach memory that is somebody else's."""

import ctypes
import gc
import io
import mmap
import multiprocessing
import pickle

import numpy as np
import pytest

import latchbus

SIZE = 256 * 1024
FORK = multiprocessing.get_context("fork")

#: Each makes a view by another route through Python's and NumPy's buffer code.
VIEWS = {
    "memoryview": memoryview,
    "slice": lambda buffer: buffer.bytes()[0:],
    "array": lambda buffer: buffer.array()[0:],
    "frombuffer": lambda buffer: np.frombuffer(buffer, np.uint8),
    "asarray": np.asarray,
    "ndarray": lambda buffer: np.ndarray(SIZE, np.uint8, buffer=buffer),
    "ndarray of memoryview": lambda buffer: np.ndarray(SIZE, np.uint8, memoryview(buffer)),
}
WRITABLE_VIEWS = {**VIEWS, "ctypes": (ctypes.c_uint8 * SIZE).from_buffer}


@pytest.fixture
def bus_options():
    """What a housekeeping thread is freeing counts as loaned for a moment."""
    return dict(housekeeping_thread=False)


def each_of(views):
    return pytest.mark.parametrize("view_of", views.values(), ids=views.keys())


def churn(bus):
    """Reuses whatever memory is free."""
    with bus.publisher("frame") as publisher:
        for _ in range(12):
            publisher.publish(b"\xee" * SIZE)
            bus.maintain()


def filled_loan(publisher, byte):
    loan = publisher.loan(SIZE)
    loan.array()[:] = byte
    return loan


def test_a_reader_sees_the_very_bytes_that_were_loaned(bus):
    camera = bus.publisher("frame")
    loan = camera.loan(SIZE)
    address = loan.array().ctypes.data
    assert address % 64 == 0
    assert io.BytesIO(bytes(range(12))).readinto(loan) == 12
    loan.shrink(6000)
    assert camera.publish(loan) == 1
    image = bus["frame"].array(np.uint8, (100, 20, 3))
    assert image.ctypes.data == address and image[0, 3].tolist() == [9, 10, 11]

    assert loan.closed and len(loan) == 0
    with pytest.raises(BufferError, match="published"):
        memoryview(loan)
    with pytest.raises(ValueError, match="published"):
        camera.publish(loan)


@each_of(VIEWS)
def test_a_view_of_a_value_is_read_only_and_outlives_everything(bus, view_of):
    with bus.reopen() as own:
        own.put("frame", b"\x07" * SIZE)
        view = view_of(own["frame"])
    with pytest.raises((TypeError, ValueError), match="read-only"):
        view[0] = 1
    gc.collect()
    churn(bus)
    assert bytes(view) == b"\x07" * SIZE and bus.stats().retained_bytes >= SIZE
    del view
    assert bus.stats().retained_bytes == 0


def test_a_value_cannot_be_made_writable_or_pickled(bus):
    bus.put("k", "abc")
    with pytest.raises(ValueError):
        bus["k"].array().flags.writeable = True
    with pytest.raises(TypeError):
        io.BytesIO(b"xyz").readinto(bus["k"])
    with pytest.raises(TypeError, match="bytes"):
        pickle.dumps(bus["k"])


@each_of(WRITABLE_VIEWS)
def test_a_view_that_outlives_its_publish_cannot_change_any_value(bus, view_of):
    camera = bus.publisher("frame")
    loan = filled_loan(camera, 7)
    view = view_of(loan)
    with pytest.warns(latchbus.CopyWarning) as warnings:
        camera.publish(loan)
    assert warnings[0].filename == __file__
    del loan
    view[0] = 1
    assert bytes(bus["frame"]) == b"\x07" * SIZE
    churn(bus)
    assert bytes(view) == b"\x01" + b"\x07" * (SIZE - 1)
    del view
    assert bus.stats().loaned_bytes == 0


@each_of(WRITABLE_VIEWS)
def test_a_view_keeps_the_memory_of_a_closed_loan(bus, view_of):
    with filled_loan(bus.publisher("frame"), 7) as loan:
        view = view_of(loan)
    assert loan.closed and "frame" not in bus
    churn(bus)
    assert bytes(view) == b"\x07" * SIZE
    del view, loan
    assert bus.stats().loaned_bytes == 0


def test_a_failed_publish_leaves_the_loan_with_the_caller(bus):
    camera = bus.publisher("frame")
    loan = filled_loan(camera, 7)
    view = loan.bytes()
    with pytest.raises(latchbus.CopyWarning):  # The tests make warnings errors.
        camera.publish(loan)
    view.release()
    camera.close()
    with pytest.raises(ValueError, match="closed"):
        camera.publish(loan)

    held_back = bus.publisher("queue", backpressure=True, backpressure_timeout=0)
    with bus.subscribe("queue", queue_depth=4):
        assert any(held_back.try_publish("x") is None for _ in range(1000))
        assert held_back.try_publish(loan) is None
        with pytest.raises(latchbus.FullError):
            held_back.publish(loan)
    held_back.publish(loan)
    assert bytes(bus["queue"]) == b"\x07" * SIZE
    assert held_back.try_loan(128 << 20) is None


def test_holding_too_much_is_an_error_that_dropping_cures(bus):
    held = []
    with pytest.raises(latchbus.LimitError):
        for _ in range(64):
            bus.put("big", bytes(1 << 20))
            held.append(bus["big"])
    held.clear()
    assert len(bus["big"]) == 1 << 20


def test_a_forked_childs_views_are_its_own(bus):
    key = "long/" + "k" * 500
    bus.put("frame", b"\x07" * SIZE)
    bus.put("small", b"\x05" * 2000)
    bus.put(key, b"\x06" * 2000)
    inherited = {"view": bus["frame"].array(), "values": [bus["small"], bus[key]]}
    camera = bus.publisher("other")
    loan = filled_loan(camera, 8)
    parent_has_moved_on = FORK.Event()

    def child():
        parent_has_moved_on.wait()
        assert bytes(inherited["view"]) == b"\x07" * SIZE
        small, long = inherited["values"]
        assert (bytes(small), bytes(long), long.key) == (b"\x05" * 2000, b"\x06" * 2000, key)
        assert long.hash == latchbus.hash_of(b"\x06" * 2000)
        assert bytes(loan) == b"\x08" * SIZE
        loan.array()[:] = 9
        with pytest.raises(latchbus.ForkedError):
            camera.publish(loan)

    process = FORK.Process(target=child, daemon=True)
    process.start()
    inherited.clear()
    camera.publish(loan)
    del bus[key]
    for _ in range(50):
        bus.put("small", b"\xee" * 2000)
    churn(bus)
    parent_has_moved_on.set()
    process.join()
    assert process.exitcode == 0
    assert bytes(bus["other"]) == b"\x08" * SIZE


def test_forking_leaves_no_copies_in_the_parent(bus):
    def resident_bytes():
        with open("/proc/self/statm") as statm:
            return int(statm.read().split()[1]) * mmap.PAGESIZE

    bus.put("big", bytes(8 << 20))
    held = bus["big"]
    before = resident_bytes()
    for _ in range(4):
        process = FORK.Process()
        process.start()
        process.join()
    assert resident_bytes() - before < len(held)
