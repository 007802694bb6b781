"""A program written against what release 0.2 added to the Python package. It works on ./store."""

import asyncio

import latchbus
import numpy


def error_of(call, *arguments):
    try:
        call(*arguments)
    except latchbus.Error as error:
        return error


def use_types(bus):
    mode = latchbus.enumeration({"idle": 0, "moving": 3}, "u1")
    arm = latchbus.describe("rover::Arm", [("mode", mode), ("joints", "S8", 2), ("period", "i8")])
    assert latchbus.same_type(arm, bus["config/arm"].schema)
    assert list(bus["config/arm"].as_(arm)["joints"]) == [b"elbow", b"wrist"]
    later = latchbus.describe("rover::Settings", [("speed", "f8"), ("retries", "i4")])
    settings = bus["config/settings"].as_(latchbus.evolves(later, defaults={"retries": 3}))
    assert (settings["speed"], settings["retries"]) == (0.5, 3)
    scan = bus["config/scan"]
    assert scan.header()["frame"] == 7 and list(scan.array()["y"]) == [2, 4, 6]
    assert numpy.from_dlpack(bus["config/gains"]).tolist() == [[0.5, 1.5, 2.5], [3.5, 4.5, 5.5]]
    assert bus["config/goal"].schema.encoding.name == "protobuf"
    assert isinstance(error_of(bus["config/raw"].as_, "u2"), latchbus.TypeMismatchError)
    assert bus["config/raw"].as_unchecked("u2") == 0xFEFF

    bus.put_as("ranges", latchbus.array_schema("f4"), [1.5, 2])
    bus.put_array("depth", numpy.ones((4, 6), "f4"))
    assert list(bus["ranges"].array()) == [1.5, 2] and bus["depth"].array().shape == (4, 6)
    camera = bus.publisher("camera", latchbus.tensor_schema())
    with camera.loan((48, 64, 3), "uint8") as loan:
        loan.array()[...] = 7
        camera.publish(loan)
    assert bus["camera"].array()[47, 63, 2] == 7


def change_several_keys(bus):
    updates = []
    with bus.subscribe(["cash", "position"]) as mirror:
        with bus.transaction() as change:
            change.expect("cash", 0).put("cash", "90").put_as("position", int, 1)
        assert not bus.transaction().expect("cash", 0).erase("position").commit()
        assert mirror.poll(updates.append, limit=10) == 2
    assert [update.ends_transaction for update in updates] == [False, True]
    cash, absent = bus.get_many(["cash", "absent"])
    assert (cash.text(), absent, bus.add("position", 2)) == ("90", None, 3)

    arm = {"arm/angle": float, "arm/speed": float}
    bus.group_publisher(arm).publish(0.5, 2.0)
    assert [sample.value for sample in bus.group_reader(arm).read()] == [0.5, 2.0]


async def call_a_service(bus):
    server, client = bus.server("increment", int, int), bus.client("increment", int, int)

    async def serve():
        with await server.next_async(60) as request:
            request.reply(request.value + 1)

    assert await asyncio.gather(client.call(1, timeout=60), serve()) == [2, None]
    call = client.send(2)
    request = server.next(60)
    assert request.progress("half") and call.next_progress(60).text() == "half"
    request.fail("tired")
    assert isinstance(error_of(call.get, 60), latchbus.RejectedError)
    assert isinstance(error_of(client.call_blocking, 3, 0.001), latchbus.CallTimeoutError)


def watch_a_driver(bus):
    assert bus.node == "python_api" and bus.watch_nodes().next(60).node.name == "python_api"
    alarms = bus.subscribe("imu", kinds="stale", deadline=0.001, report_writer_lost=True)
    with latchbus.Bus.open("rover", node="imu") as driver, driver.publisher("imu") as imu:
        assert bus.wait_for_node("imu", 60).name == "imu" and imu.subscriber_count == 1
        imu.publish("level")
        assert alarms.next(60).kind == latchbus.Kind.stale
    assert alarms.next(60).kind == latchbus.Kind.writer_lost and bus.wait_for_node_exit("imu", 60)


with latchbus.Bus.open("rover", store_dir="store") as rover:
    use_types(rover)
    change_several_keys(rover)
    asyncio.run(call_a_service(rover))
    watch_a_driver(rover)
    rover.backup("copy")
    assert rover.trim() >= 0 and rover.check().ok
with latchbus.Bus.open("copy", store_dir="copy") as copy:
    assert copy["trip/to"].text() == "lab"
