"""Transactions, groups and counters."""

import numpy
import pytest

import latchbus


def texts(values):
    return [value and value.text() for value in values]


def test_a_transaction_commits_whole_or_not_at_all(bus):
    seq = bus.put("cash", "100")
    bus.put("order", "buy")
    transaction = bus.transaction()
    assert not transaction.expect("cash", seq + 1).put("position", "1").commit()
    assert texts(bus.get_many(["cash", "position"])) == ["100", None]

    transaction.expect("cash", seq).put("cash", "90").put_as("position", numpy.int32, 1)
    assert transaction.erase("order").size == 3 and transaction.commit()
    cash, position, order = bus.get_many(("cash", "position", "order"))
    assert (cash.text(), position.as_(), order) == ("90", 1, None)
    assert transaction.seq("cash") == cash.seq


def test_a_with_block_commits_unless_it_is_ended_by_an_exception(bus):
    with bus.transaction() as transaction:
        transaction.put("a", "1")
    assert transaction.seq("a") == 1
    with pytest.raises(KeyError), bus.transaction() as transaction:
        transaction.put("a", "2")
        raise KeyError
    with pytest.raises(latchbus.ConflictError), bus.transaction() as transaction:
        transaction.expect("a", 0).put("a", "3")
    assert bus["a"].text() == "1"


def test_a_loan_is_handed_over_unless_a_view_could_still_change_it(bus):
    transaction = bus.transaction()
    spent, viewed = transaction.loan(5000), transaction.loan(5000)
    spent.array()[:] = 1
    view = viewed.array()
    view[:] = 2
    transaction.put("spent", spent).put("viewed", viewed)
    view[:] = 3
    assert spent.closed and viewed.closed and transaction.commit()
    assert [set(value.array()) for value in bus.get_many(["spent", "viewed"])] == [{1}, {2}]


def test_a_group_is_published_read_and_heard_as_one(bus):
    keys = {"angle": numpy.float64, "note": None}
    publisher, reader = bus.group_publisher(keys), bus.group_reader(keys)
    subscriber = bus.subscribe("#")
    assert reader.read() is None
    assert (publisher.publish(0.5, "a"), publisher.try_publish(1.5, "b")) == (1, 2)
    angle, note = reader.read()
    assert (angle.value, angle.seq, note.text()) == (1.5, 2, "b")
    marks = [update.ends_transaction for update in iter(subscriber.try_next, None)]
    assert marks == [False, True] * 2
    with pytest.raises(latchbus.InvalidArgumentError, match="2 keys"):
        publisher.publish(1.0)
    with pytest.raises(TypeError, match="list"):
        bus.get_many("angle")


def test_processes_that_add_lose_nothing(bus, start_python):
    rivals = [start_python("for _ in range(500): bus.add('count')") for _ in range(2)]
    assert [rival.wait() for rival in rivals] == [0, 0]
    assert bus.add("count", numpy.int8(-1)) == bus["count"].as_() == 999
    for amount in 2**63 - 1, 2**63:
        with pytest.raises(latchbus.LimitError):
            bus.add("count", amount)
    with pytest.raises(TypeError):
        bus.add("count", 0.5)
