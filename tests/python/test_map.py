"""The bus as a map, with its versions, scans, filters and errors."""

import dataclasses
import datetime
import json
import os
import pickle
import random
import time

import numpy as np
import pytest

import latchbus
from latchbus import Bus, Errc, Kind


def test_values_are_put_got_and_erased(bus):
    assert bus.get("mode") is None
    before = time.monotonic()
    assert bus.put("mode", "autö") == 1
    value = bus.get("mode")
    assert (value.key, value.seq, value.text(), value.size) == ("mode", 1, "autö", 5)
    assert bytes(value) == value.bytes() == "autö".encode()
    assert value.hash == latchbus.hash_of("autö") and value.schema is None
    assert before - 1 < value.time < time.monotonic() + 1 and value.age >= 0
    assert bus.alive(value.writer)
    assert repr(value) == "<latchbus.Value 'mode', seq 1, 5 bytes>"

    assert bus.put_if("mode", "x", 0) is None
    assert bus.put_if("mode", b"", 1) == 2
    assert bus.get("mode") and len(bus.get("mode")) == 0
    assert not bus.erase_if("mode", 1)
    assert bus.erase("mode") and not bus.erase("mode")
    assert bus.put_as_if("gain", float, 0.5, 0) and bus.put_as_if("gain", float, 1, 0) is None


def test_a_bus_is_used_like_a_dict(bus):
    bus["b"], bus["a/2"], bus["a/1"] = "3", bytearray(b"2"), memoryview(b"1")
    assert list(bus) == ["a/1", "a/2", "b"]
    assert [value.text() for value in bus.list("a/#")] == ["1", "2"]
    del bus["b"]
    assert "b" not in bus and "a/1" in bus
    with pytest.raises(KeyError):
        bus["b"]
    with pytest.raises(KeyError):
        del bus["b"]


def test_an_array_with_gaps_is_put_in_c_order(bus):
    array = np.arange(12, dtype=np.uint8).reshape(3, 4)
    for each in array.T, array[:, ::2], memoryview(b"abcd")[::2]:
        bus.put("k", each)
        assert bytes(bus["k"]) == each.tobytes()


def test_buses_are_listed_and_removed(directory):
    with pytest.raises(latchbus.NotFoundError):
        Bus.open("a", create=False)
    with Bus.open("a", directory=directory, housekeeping_thread=False) as bus:
        bus.maintain()
        assert bus.identity == bus.reopen().identity != 0
        assert Bus.names() == Bus.names(os.fsencode(directory)) == ["a"]
        with pytest.raises(latchbus.ConflictError):
            Bus.open("a", capacity_bytes=8 << 20)
        assert Bus.remove("a") and not Bus.remove("a")
        with pytest.raises(latchbus.RemovedError):
            bus.put("k", "")


def test_closing_a_bus_detaches_it_once_its_handles_are_gone(bus):
    with bus.reopen() as other:
        publisher = other.publisher("k", exclusive=True)
        other.put("small", "x")
        value = other["small"]
    with pytest.raises(ValueError, match="closed"):
        other.get("k")
    assert publisher.publish("still open") == 1
    with pytest.raises(latchbus.ExclusiveError, match=str(os.getpid())):
        bus.publisher("k").try_publish("refused")
    publisher.close()
    assert not bus.alive(value.writer) and value.text() == "x"


def test_errors_have_a_code_and_survive_pickling(bus):
    with pytest.raises(latchbus.Error, match="a/#") as raised:
        bus.put("a/#", "")
    with pytest.raises(latchbus.Error) as plain:
        bus.publisher("k").loan(2 << 30)
    for error, code in (raised.value, Errc.invalid_argument), (plain.value, Errc.too_large):
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), copy.code, str(copy)) == (type(error), code, str(error))


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda bus: bus.put(b"k", ""), TypeError, "key must be a str, not bytes"),
        (lambda bus: bus.put("k", 7), TypeError, "a str or a buffer, not int"),
        (lambda bus: bus.put("k\0", ""), ValueError, "NUL"),
        (lambda bus: bus.put("k\udc80", ""), UnicodeEncodeError, "surrogate"),
        (lambda bus: bus.put("a" + "é" * 600, ""), ValueError, "1024"),
        (lambda bus: bus.get("k", -1), ValueError, "seq is -1"),
        (lambda bus: bus.subscribe("k", delivery="all"), ValueError, "'every', 'latest'"),
        (lambda bus: bus.subscribe("k", queue_depth=1.5), TypeError, "queue_depth must be an int"),
        (lambda bus: bus.subscribe("k").next(float("nan")), ValueError, "NaN"),
        (lambda bus: bus.configure("k", ttl="1s"), TypeError, "ttl must be a number of seconds"),
        (lambda bus: bus.configure("k", ttl=-1), ValueError, "ttl is -1"),
        (lambda bus: bus.changed([("k",)]), ValueError, "a key and a hash"),
        (lambda bus: bus.changes_since("junk"), ValueError, "column"),
        (lambda bus: bus.watch(["k"]).get(-1), ValueError, "position is -1"),
        (lambda bus: bus.publisher("k").loan(), ValueError, "size"),
        (lambda bus: Bus.open("x", directory="a\0b"), ValueError, "null"),
        (lambda bus: Bus.open("test", sync_interval=1e6), ValueError, "hour"),
        (lambda bus: pickle.dumps(bus.publisher("k")), TypeError, "pass the Bus"),
        (lambda bus: latchbus.Value.__new__(latchbus.Value), TypeError, "Value"),
        (lambda bus: latchbus.Loan(), TypeError, "Loan"),
    ],
)
def test_bad_arguments_are_named(bus, call, error, words):
    with pytest.raises(error, match=words):
        call(bus)


def test_versions_are_kept_and_diffed(bus):
    bus.configure("o/#", history=2, ttl=3600.5)
    assert bus.rules() == [latchbus.Rule("o/#", 2, 3600.5)]
    for text in "new", "paid", "paid and sent":
        bus.put("o/7", text)
    assert bus.history("o/7") == [2, 3]
    assert bus.get("o/7", 1) is None and bus.diff("o/7", 1, 3) is None
    assert bus.version_state("o/7", 1) is latchbus.VersionState.gone

    diff = latchbus.Diff.from_bytes(bytes(bus.diff("o/7", 2, 3)))
    assert diff.apply(bus.get("o/7", 2)) == b"paid and sent"
    assert diff.target_hash == bus["o/7"].hash
    with pytest.raises(latchbus.ConflictError):
        diff.apply("lost")
    assert latchbus.Diff.between(b"x" * 99, b"x" * 99 + b"yz").edits() == [(99, 0, 99, 2)]


def test_stats_name_processes_and_subscribers(bus, directory):
    with bus.subscribe("a/#", delivery=latchbus.Delivery.latest):
        bus.put("a/1", "x")
        stats = bus.stats()
    assert (stats.keys, stats.capacity_bytes) == (1, 64 << 20)
    assert stats.directory.parent == directory and stats.store_dir == directory / "store"
    bus.sync_own_writes()
    assert (stats.store_remembered, stats.store_failure, stats.unlogged_writes) == (True, "", 0)
    assert [process.pid for process in stats.processes] == [os.getpid()]
    only = dataclasses.astuple(stats.subscribers[0])
    own = (stats.processes[0].id, bus.node)
    assert only == (os.getpid(), ["a/#"], latchbus.Delivery.latest, 1, 0, 0, *own)
    assert bus.check().ok


def test_hashes_and_cursors_find_changes(bus):
    bus["a"], bus["b"] = "1", "2"
    assert dict(bus.changed({"a": bus["a"].hash, "b": 0})) == {"b": bus["b"].hash}
    first = bus.changes_since()
    assert first.reset and [each.key for each in first.keys] == ["a", "b"]
    assert bus.changed(first.keys) == []
    del bus["a"]
    for cursor in first.cursor, str(first.cursor), pickle.loads(pickle.dumps(first.cursor)):
        later = bus.changes_since(cursor)
        assert not later.reset and later.keys == [("a", 0)]
    assert latchbus.Cursor.parse(first.cursor.text()) == first.cursor != latchbus.Cursor()


def test_a_watch_set_gives_the_positions_that_changed(bus):
    with bus.watch(iter("ab"), compare="sequences") as keys:
        assert keys.add("c") == 2
        keys.remove(0)
        bus["a"], bus["c"] = "1", "3"
        assert keys.scan() == [2] and keys.scan() == [] and len(keys) == 2
        assert (keys.key(2), keys.hash(2), keys.get(2).text(), keys.get(1)) == ("c", 1, "3", None)


def test_a_subscriber_takes_what_its_filters_match(bus):
    alerts = bus.subscribe("q", where=latchbus.Filter("price > 50"), report_unmatched=True)
    cheap = alerts.add_filter("price < 5")
    for price in 20, 1, 60, 30:
        bus.put("q", json.dumps({"price": price}))
    heard = [(update.seq, update.kind, update.matches) for update in iter(alerts.try_next, None)]
    assert heard == [(2, Kind.created, [cheap]), (3, Kind.updated, [0]), (4, Kind.unmatched, [])]
    assert alerts.remove_filter(cheap) and not alerts.remove_filter(cheap)


def test_a_filter_tests_mappings_json_and_structs(bus):
    where = latchbus.Filter("at.x > 1 and tags[1] == -2 and name == 'a' and ok == true")
    assert pickle.loads(pickle.dumps(where)).attributes == ["at.x", "tags[1]", "name", "ok"]
    fields = [("at", [("x", "f4")]), ("tags", "i8", 2), ("name", "S4"), ("ok", "?")]
    thing = latchbus.describe("Thing", fields)
    where.check(thing)
    for x, expected in (2, True), (1, False):
        event = {"at": {"x": x}, "tags": [0, -2], "name": "a", "ok": True}
        bus.put_as("struct", thing, event)
        bus.put("json", json.dumps(event))
        with_numpy = {**event, "at": {"x": np.float32(x)}, "tags": np.array([0, -2]), "no": None}
        for each in event, with_numpy, json.dumps(event), bus["json"], bus["struct"]:
            assert where.matches(each) is expected
        assert where.matches(event, thing) is expected

    assert latchbus.Filter("n == 18446744073709551615").matches({"n": 2**64 - 1})
    assert latchbus.Filter("n > 1e29").matches({"n": 10**30})
    with pytest.raises(ValueError, match="column"):
        latchbus.Filter("a >")
    with pytest.raises(ValueError, match="not a JSON object"):
        where.matches("[]")
    with pytest.raises(TypeError, match="'at.x' is a set"):
        where.matches({"at": {"x": set()}})


def test_an_index_agrees_with_python():
    draw = random.Random(1)
    index = latchbus.FilterIndex(adaptive=False)
    ranges = {}
    for _ in range(300):
        name, low = draw.choice("abc"), draw.randrange(100)
        ranges[index.add(f"{name} >= {low} and {name} < {low + 9}")] = name, range(low, low + 9)
    assert index.remove(7) and ranges.pop(7) and not index.remove(7)
    index.rebuild()
    assert len(index) == index.stats().filters == 299
    for _ in range(50):
        event = {name: draw.randrange(100) for name in "abc"}
        expected = [id for id, (name, span) in ranges.items() if event[name] in span]
        assert sorted(index.match(event)) == expected


def test_a_newcomers_mistakes_name_their_remedy(bus):
    with pytest.raises(TypeError, match=r"Bus\.open\('test'\)"):
        latchbus.Bus("test")
    with pytest.raises(TypeError, match=r"not dict.*json\.dumps"):
        bus.put("k", {"x": 1})
    with pytest.raises(TypeError, match="number of seconds or None, not timedelta"):
        bus.subscribe("k").next(datetime.timedelta(seconds=1))
    with pytest.raises(latchbus.InvalidArgumentError) as raised:
        bus.get("#")
    assert raised.exconly().startswith("latchbus.InvalidArgumentError: ")


def test_an_array_of_objects_is_not_published_as_their_addresses(bus):
    for array in np.array([{}, 2]), np.zeros(4, [("x", "f8"), ("note", "O")])[::2]:
        with pytest.raises(TypeError, match="holds Python objects"):
            bus.put("k", array)
    assert "k" not in bus


def test_handles_show_what_they_are(bus):
    with bus.publisher("k") as publisher:
        assert repr(publisher) == "<latchbus.Publisher 'k'>"
    assert repr(publisher) == "<latchbus.Publisher 'k', closed>"
    assert repr(bus.stream("jobs").durable("workers")) == "<latchbus.Durable 'workers'>"
    assert repr(bus.watch(["k"])) == "<latchbus.WatchSet>"


def test_ages_count_the_time_for_which_the_machine_was_suspended(
    bus, start_python, program, monkeypatch
):
    preloaded = [*os.environ.get("LD_PRELOAD", "").split(), program("LATCHBUS_SUSPENSION")]
    monkeypatch.setenv("LD_PRELOAD", " ".join(map(str, preloaded)))
    script = start_python(
        """
        import os
        bus.put_as("speed", float, 1)
        value, sample = bus["speed"], bus.reader("speed", float).read()
        os.environ["SUSPENDED_SECONDS"] = "7200"
        later = bus.reader("speed", float).read()
        print(*(round(each.age / 3600) for each in (value, sample, later, bus["speed"])))
        """
    )
    assert script.communicate() == ("2 2 2 2\n", "")
