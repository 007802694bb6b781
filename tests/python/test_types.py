"""Structs as NumPy types, in both directions, with a C++ program on the other side."""

import dataclasses
import enum
import json
import pickle
import re
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import latchbus
from latchbus import Field, FieldKind

Mode = enum.IntEnum("Mode", {"idle": 0, "moving": 1})
STATE = latchbus.describe(
    "robot::State",
    [
        ("ready", "?"),
        ("speed", "f8"),
        ("name", "S6"),
        ("mode", latchbus.enumeration(Mode, "u1")),
        ("grid", "i4", (2, 3)),
        ("path", [("x", "f4"), ("y", "f4")], 2),
        ("raw", "V4"),
    ],
)
#: What typed_peer.cpp publishes.
ARM = dict(
    ready=True,
    speed=1.5,
    name="arm",
    mode=1,
    grid=[[1, 2, 3], [4, 5, -6]],
    path=[(1, 2), {"x": 3, "y": 4}],
    raw=b"\1\0\2\0",
)
POSE = latchbus.describe("Pose", [("id", "u1"), ("x", "f8")])


@pytest.fixture
def cpp(bus, start, program):
    def cpp(command):
        peer = start(program("LATCHBUS_TYPED_PEER"), command)
        output, errors = peer.communicate()
        assert peer.returncode == 0, errors
        return output

    return cpp


def publish_from_python(bus):
    bus.publisher("state", STATE).publish(ARM)
    bus.publisher("number", float).publish(2.5)
    bus.put_as("count", np.uint64, 7)


def test_a_cpp_struct_is_read_by_its_field_names(bus, cpp):
    cpp("publish")
    value = bus["state"]
    assert value.schema == STATE and value.type_tag == STATE.type_tag
    state = value.as_()
    assert (state["ready"], state["speed"], state["name"], state["mode"]) == (True, 1.5, b"arm", 1)
    assert state["grid"].tolist() == ARM["grid"] and state["path"]["y"].tolist() == [2, 4]
    assert value.array(STATE)["grid"][1, 2] == -6
    assert bus["number"].as_() == 2.5 and bus["count"].as_().dtype == np.uint64
    assert latchbus.describe("robot::State", value.schema.dtype) == STATE


@pytest.mark.parametrize("first", ["python", "cpp"])
def test_python_and_cpp_publish_the_same_type_whichever_starts(bus, cpp, first):
    turns = [lambda: publish_from_python(bus), lambda: cpp("publish")]
    seen = []
    for publish in turns if first == "python" else reversed(turns):
        publish()
        assert cpp("read") == "arm -6 4 2.5 7\n"
        seen.append([(each.type_tag, each.hash) for each in bus.list()])
    assert seen[0] == seen[1] and bus["state"].seq == 2


def test_a_struct_is_made_from_any_record_with_its_padding_zeroed(bus):
    dirty = np.frombuffer(bytearray(b"\xff" * 16), POSE.dtype)
    dirty["id"], dirty["x"] = 3, 1.5
    packed = np.array((1.5, 3), [("x", "f4"), ("id", "i8")])
    record = dataclasses.make_dataclass("Record", ["id", "x"])(3, 1.5)
    publisher = bus.publisher("pose/{id}", pickle.loads(pickle.dumps(POSE)))
    for each in (3, 1.5), {"x": 1.5, "id": 3}, record, dirty, dirty[0], packed:
        publisher.publish(each)
        assert bytes(bus["pose/3"]) == b"\3" + bytes(7) + np.float64(1.5).tobytes()
    assert publisher.try_publish(bus["pose/3"]) == 7


@pytest.mark.parametrize(
    "change, words",
    [
        (dict(mode=256), r"State\.mode .* too big"),
        (dict(mode=1.5), r"State\.mode .* integer"),
        (dict(ready=2), r"State\.ready .* neither"),
        (dict(speed="fast"), r"State\.speed .* float"),
        (dict(name="too long"), r"State\.name .* room for 6"),
        (dict(grid=np.zeros(5, "i4")), r"State\.grid .* 5 elements, not 6"),
        (dict(grid=np.full(6, 2**40)), r"State\.grid .* too big"),
        (dict(path=[(1, 2), (3,)]), r"State\.path .* 1 items"),
        (dict(path=[(1, 2), (3, 1e300)]), r"State\.path\[1\]\.y .* too large"),
        (dict(grid=np.zeros((3, 2), "i4")), r"State\.grid .* shape \(3, 2\), not \(2, 3\)"),
        (dict(grid=[[1, 2], [3, 4], [5, 6]]), r"State\.grid .* shape \(3, 2\)"),
        (dict(grid=[[1, 2, 3, 4], [5, 6]]), r"State\.grid .* differ in length"),
        (dict(mode="asleep"), r"State\.mode .* not one of \['idle', 'moving'\]"),
        (dict(raw=b"x"), r"State\.raw .* not 4"),
        (dict(sped=1), "'sped'"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_by_field(bus, change, words):
    with pytest.raises(latchbus.InvalidArgumentError, match=words):
        bus.put_as("state", STATE, {**ARM, **change})
    assert "state" not in bus


def test_a_typed_loan_is_filled_by_field(bus):
    image = latchbus.describe("Image", [("number", "u8"), ("pixels", "u1", (48, 64))])
    camera = bus.publisher("image", image)
    loan = camera.loan()
    frame = loan.array()
    frame["number"], frame["pixels"][47, 63] = 5, 9
    del frame
    camera.publish(loan)
    sample = bus.reader("image", image).read()
    assert (sample.value["number"], sample.value["pixels"][47, 63], sample.seq) == (5, 9, 1)
    with pytest.raises(latchbus.TypeMismatchError):
        camera.loan(8)


def test_a_whole_type_may_be_an_array(bus):
    vector = latchbus.describe("std::array<float, 3>", ("f4", 3))
    bus.put_as("v", vector, np.array([1, 2, 3], "f4"))
    assert bus["v"].as_().tolist() == bus["v"].array().tolist() == [1, 2, 3]
    assert bus["v"].array(("u1", 4)).shape == (3, 4)


def test_another_type_is_refused_and_both_are_named(bus):
    twist = latchbus.describe("Twist", POSE.dtype)
    reader = bus.reader("pose", twist)
    assert reader.read() is None
    bus.put_as("pose", POSE, (1, 2))
    renamed = latchbus.describe("Pose", [("id", "u1"), ("y", "f8")])
    for call in reader.read, lambda: bus.publisher("pose", twist):
        with pytest.raises(latchbus.TypeMismatchError, match="Pose.*Twist"):
            call()
    with pytest.raises(latchbus.TypeMismatchError):
        bus["pose"].as_(renamed)
    assert reader.writer_alive() and bus.reader("pose").read().seq == 1


def test_plain_bytes_are_no_type_unless_they_are_read_unchecked(bus):
    bus.put("speed", "0.25")
    bus.put("pose", np.array((1, 2), POSE.dtype))
    speed, pose = bus["speed"], bus["pose"]
    for call in (
        speed.as_,
        lambda: speed.as_(np.float32),
        lambda: speed.array("f4"),
        lambda: pose.array(POSE),
        lambda: pose.array(POSE.dtype),
        lambda: next(bus.subscribe("pose")).as_(POSE),
        bus.reader("speed", np.float32).read,
        lambda: bus.put_as("copy", POSE, pose),
        lambda: latchbus.Filter("x > 1").matches(pose, POSE),
    ):
        with pytest.raises(latchbus.TypeMismatchError, match="untyped bytes.*unchecked"):
            call()
    assert pose.as_unchecked(POSE)["x"] == pose.array_unchecked(POSE.dtype)["x"][0] == 2
    assert speed.as_unchecked("u4") == int.from_bytes(b"0.25", sys.byteorder)
    assert speed.array("S4")[0] == speed.array().tobytes() == b"0.25"
    with pytest.raises(latchbus.TypeMismatchError, match="has 4 bytes"):
        speed.as_unchecked(float)


def test_a_bare_dtype_must_suit_a_typed_value(bus):
    point = latchbus.describe("Point", [("x", "f8"), ("y", "f8")])
    bus.put_as("point", point, (1, 2))
    assert bus["point"].array("f8").tolist() == [1, 2] and bus["point"].array(point.dtype)["y"] == 2
    for dtype in "f4", "i8", [("y", "f8"), ("x", "f8")]:
        with pytest.raises(latchbus.TypeMismatchError, match="Point"):
            bus["point"].array(dtype)


def test_strings_enumerators_and_times_cross_both_ways(bus, cpp):
    cpp("order")
    value = bus["order"]
    order, dtype = value.as_(), value.schema.dtype
    assert order["names"].tolist() == [b"one", b"two", b"three"] and order["side"] == b"S"
    assert order["timeout"] == 250 and dtype["timeout"].metadata == {"unit": "ms"}
    assert dtype["side"].metadata == {"enumerators": {"buy": ord("B"), "sell": ord("S")}}
    assert latchbus.describe("robot::Order", dtype) == value.schema
    for same in order, (["one", "two", "three"], "sell", 250), (order["names"], "S", 250):
        bus.put_as("order", value.schema, same)
        assert bytes(bus["order"]) == bytes(value)
    with pytest.raises(latchbus.InvalidArgumentError, match="one string, not 3"):
        bus.put_as("order", value.schema, ("one", "sell", 250))


def test_a_description_may_leave_out_details_but_not_contradict_them(bus, cpp):
    def state_with(mode):
        fields = [(name, mode if name == "mode" else STATE.dtype[name]) for name in ARM]
        return latchbus.describe("robot::State", fields)

    cpp("publish")
    assert bus["state"].as_(state_with("u1"))["mode"] == 1
    with pytest.raises(latchbus.TypeMismatchError, match="moving=1.*moving=2"):
        bus["state"].as_(state_with(latchbus.enumeration({"idle": 0, "moving": 2}, "u1")))
    for mode in "moving", Mode.moving:
        bus.put_as("state", STATE, {**ARM, "mode": mode})
        assert bus["state"].as_()["mode"] == 1


def test_a_key_from_fields_is_refused_for_json(bus):
    with pytest.raises(latchbus.InvalidArgumentError, match=r"j/\{sym\}.* no fields"):
        bus.publisher("j/{sym}").publish(json.dumps({"sym": "INTC"}))
    assert list(bus) == []


@pytest.mark.parametrize("dtype", ["O", "U4", ">i4", "datetime64[s]"])
def test_a_dtype_that_cpp_cannot_share_is_refused(dtype):
    with pytest.raises(ValueError, match="'field' has the dtype"):
        latchbus.describe("Bad", [("field", dtype)])


def test_a_struct_needs_a_name_and_a_sound_layout(bus):
    with pytest.raises(ValueError, match="describe"):
        bus.publisher("k", POSE.dtype)
    wide = Field("x", FieldKind.floating, 4, 8)
    with pytest.raises(ValueError, match="past the end"):
        bus.publisher("k", latchbus.Schema("Bad", FieldKind.structure, 0, 8, fields=(wide,)))


def test_numpy_is_needed_only_for_arrays(bus, start_python):
    bus.put_as("pose", POSE, (1, 2))
    script = start_python(
        """
        import sys
        bus.put_as("pose", bus["pose"].schema, (3, 4.5))
        print(next(bus.subscribe("pose")), "numpy" in sys.modules)
        """
    )
    assert script.communicate() == ("<latchbus.Update 'pose' created, seq 2, Pose> False\n", "")
    assert bus["pose"].as_().item() == (3, 4.5)


def test_the_camera_example_reaches_numpy(directory, start, program):
    camera = start(program("LATCHBUS_CAMERA"))
    viewer = start(sys.executable, Path(__file__).parents[2] / "examples/camera/viewer.py")
    for _ in range(3):
        line = viewer.stdout.readline()
        number, x, y, _ = map(int, re.findall(r"\d+", line))
        assert (x, y) == (20 + number * 4 % 600, 20 + number * 3 % 440)
    camera.send_signal(signal.SIGINT)
    assert viewer.communicate()[1] == ""
    assert (camera.wait(), viewer.returncode, list(directory.iterdir())) == (0, 0, [])
