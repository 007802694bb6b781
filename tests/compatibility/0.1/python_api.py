"""A program written against release 0.1's Python package. It works on ./store."""

import asyncio
import pickle

import latchbus

Price = latchbus.describe("shop::Price", [("cents", "i8"), ("currency", "S4")])


def error_of(call, *arguments):
    try:
        call(*arguments)
    except latchbus.Error as error:
        return error


def use_as_a_map(bus):
    mode = bus.get("config/mode")
    assert (mode.key, mode.seq, mode.text(), bytes(mode)) == ("config/mode", 2, "auto", b"auto")
    assert mode.hash == latchbus.hash_of(b"auto") and bus.get("absent") is None
    assert bus.put_if("config/mode", "off", 1) is None and bus.put_if("config/mode", "off", 2) == 3
    assert bus.history("config/mode") == [2, 3]
    assert bus.diff("config/mode", 2, 3).apply(b"auto") == b"off"
    bus["note"] = b"\xff"
    assert "note" in bus and bus.erase("note")
    assert [value.key for value in bus.list("prices/#")] == ["prices/tea"]
    assert bus["prices/tea"].array()["cents"] == 350 and bus["config/gain"].as_() == 0.25
    error = error_of(bus.put, "prices/tea", "free")
    assert isinstance(error, latchbus.TypeMismatchError)
    assert error.code == latchbus.Errc.type_mismatch
    assert pickle.loads(pickle.dumps(bus)).identity == bus.identity


def publish_and_follow(bus):
    watch = bus.watch(["prices/absent", "prices/coffee"], compare="sequences")
    cursor = bus.changes_since(None, "prices/#").cursor
    with bus.subscribe("prices/#", delivery="latest", start="now", where="cents > 400") as dear:
        coffee = bus.publisher("prices/coffee", Price, exclusive=True)
        coffee.publish({"cents": 450, "currency": "EUR"})
        update = asyncio.run(dear.next_async(60))
        assert (update.kind, update.missed) == (latchbus.Kind.created, 0)
        assert update.as_(Price)["currency"] == b"EUR" and dear.try_next() is None
    assert bus.reader("prices/coffee", Price).read().value["cents"] == 450
    assert list(watch.scan()) == [1]
    changes = bus.changes_since(cursor.text(), "prices/#")
    assert [each.key for each in changes.keys] == ["prices/coffee"] and not changes.reset
    assert bus.changed([("prices/coffee", 0)]) == changes.keys

    camera = bus.publisher("camera")
    with camera.loan(600) as loan:
        loan.array("u1", (20, 30))[:] = 7
        camera.publish(loan)
    assert bus["camera"].array("u1", (20, 30))[19, 29] == 7
    assert camera.try_publish_batch(b"aabb", 2) == 2 and bus["camera"].text() == "bb"


def consume(bus):
    orders = bus.stream("orders", create=False)
    billing = orders.durable("billing", ack_wait=10)
    with billing.next(60) as message:
        assert (message.offset, message.deliveries, message.as_()["id"]) == (3, 2, 3)
    assert billing.next(60).offset == 6 and billing.info().acknowledged == 4
    assert orders.append("note") == 9 and orders.read(9).try_next().text() == "note"


with latchbus.Bus.open("shop", store_dir="store", lock_timeout=60) as shop:
    use_as_a_map(shop)
    publish_and_follow(shop)
    consume(shop)
    assert shop.check().ok and shop.stats().keys == 9
assert latchbus.Bus.remove("shop")

index = latchbus.FilterIndex()
wanted = index.add("symbol == 'INTC' and price > 50")
assert index.match({"symbol": "INTC", "price": 51.5}) == [wanted]
