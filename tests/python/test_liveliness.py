"""Deadlines, lost writers and nodes."""

import asyncio
import pickle
import sys

import pytest
from waits import TIMEOUT

import latchbus
from latchbus import Kind, NodeChange

DRIVER = """
    imu = latchbus.Bus.open("test", node="imu")
    out = imu.publisher("imu/raw")
    out.publish("1")
    signal.pause()
"""


def test_a_missed_deadline_is_reported_once_and_the_value_stays(bus):
    watch = bus.subscribe("a", deadline=0.005)
    plain = bus.subscribe("a")
    bus.put("a", "1")
    assert watch.next(TIMEOUT).kind == Kind.created
    stale = watch.next(TIMEOUT)
    assert (stale.kind, stale.key, stale.size) == (Kind.stale, "a", 0) and stale.age >= 0.005
    assert "stale" in repr(stale)
    assert watch.next(0.02) is None and bus.get("a").text() == "1"
    assert [update.kind for update in plain.next_batch(9, 0)] == [Kind.created]


def test_a_deadline_wakes_asyncio(bus):
    watch = bus.subscribe("a", kinds="stale", deadline=0.02)
    bus.put_as("a", float, 0.5)
    stale = asyncio.run(watch.next_async())
    assert stale.kind == Kind.stale and "stale" in repr(stale)


def test_a_death_is_told_to_a_subscriber_a_watch_and_a_supervisor(bus, start_python):
    watch = bus.subscribe("imu/#", report_writer_lost=True)
    nodes = bus.watch_nodes()
    assert bus.wait_for_node("imu", 0.001) is None
    driver = start_python(DRIVER)
    imu = bus.wait_for_node("imu", TIMEOUT)
    assert imu.pid == driver.pid and watch.next(TIMEOUT).writer == imu.id
    assert imu in bus.nodes() and not bus.wait_for_node_exit("imu", 0.001)
    [publisher] = bus.stats().publishers
    assert (publisher.node, publisher.key, publisher.process) == ("imu", "imu/raw", imu.id)
    changes = (event.change for event in nodes if event.node == imu)
    assert next(changes) == NodeChange.arrived

    driver.kill()
    assert bus.wait_for_node_exit("imu", TIMEOUT)
    assert watch.next(TIMEOUT).kind == Kind.writer_lost
    assert next(changes) == NodeChange.died


@pytest.mark.parametrize(
    "script, name", [("robot/planner.py", "planner"), ("robot/__main__.py", "robot")]
)
def test_a_node_has_its_scripts_name(bus, monkeypatch, script, name):
    monkeypatch.setattr(sys, "argv", [script])
    with bus.reopen() as other, other.subscribe("a"):
        assert other.node == bus.stats().subscribers[0].node == name


@pytest.mark.parametrize("script", ["", "-c", "c++.py", "n" * 99])
def test_a_script_that_cannot_name_a_node_leaves_the_programs_name(bus, monkeypatch, script):
    monkeypatch.setattr(sys, "argv", [script])
    assert bus.reopen().node.startswith("python")


def test_a_given_name_is_checked_and_is_pickled(bus):
    assert pickle.loads(pickle.dumps(latchbus.Bus.open("test", node="arm"))).node == "arm"
    with pytest.raises(latchbus.InvalidArgumentError, match="name a node"):
        latchbus.Bus.open("test", node="n" * 41)
    with pytest.raises(latchbus.InvalidArgumentError, match="deadline"):
        bus.subscribe("a", deadline=-1)
