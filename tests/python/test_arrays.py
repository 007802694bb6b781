"""Arrays, tensors, encoded messages and structs that evolve."""

import ctypes
import gc
import pickle
import subprocess
import warnings

import numpy as np
import pytest

import latchbus
from latchbus import InvalidArgumentError, TypeMismatchError

TENSOR = latchbus.tensor_schema()
POINT = latchbus.describe("lidar::Point", [("x", "f4"), ("ring", "u1")])
HEADER = latchbus.describe("lidar::ScanHeader", [("frame", "u4"), ("sensor", "S6")])
SCAN = latchbus.array_schema(POINT, HEADER)


def address(array):
    return array.__array_interface__["data"][0]


@pytest.mark.parametrize("dtype", "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16 >i4 >f8".split())
def test_a_tensor_keeps_its_element_type_and_shape(bus, dtype):
    whole = np.arange(2400).astype(dtype).reshape(20, 30, 4)
    publisher = bus.publisher("t", TENSOR)
    for sent in (whole, whole.T, whole[::2, 1], whole[:0], whole[1, 2, 3]):
        for send in (publisher.publish, publisher.try_publish, lambda it: bus.put_array("t", it)):
            send(sent)
            for got in (bus["t"].array(), bus["t"].as_(), bus.reader("t", TENSOR).read().value):
                assert (got.dtype.name, got.shape) == (sent.dtype.name, sent.shape)
                assert np.array_equal(got, sent)


def test_a_tensor_is_loaned_by_shape_and_read_with_no_copy(bus):
    camera = bus.publisher("camera", TENSOR)
    loan = camera.loan((480, 640, 3), "uint8")
    loan.array()[...] = 9
    place = address(loan.array())
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        camera.publish(loan)
        bus.publisher("copy", TENSOR).publish(bus["camera"].array())
    frame = bus["camera"].array()
    assert (address(frame), frame.shape, frame.flags.writeable) == (place, (480, 640, 3), False)
    assert type(frame + 1) is np.ndarray and type(frame.max()) is np.uint8
    assert type(pickle.loads(pickle.dumps(frame[0]))) is np.ndarray
    assert bus["camera"].array("u1", (480, -1)).shape == (480, 1920)
    assert bus["copy"].hash == bus["camera"].hash
    assert camera.try_loan(shape=5, dtype=np.float32).array().shape == (5,)


def test_what_is_no_tensor_is_refused(bus):
    for wrong in (np.array(["a"]), np.array([None]), np.zeros(2, POINT.dtype), np.ma.array([1])):
        with pytest.raises(InvalidArgumentError):
            bus.put_array("t", wrong)
    with pytest.raises(InvalidArgumentError, match="14 dimensions"):
        bus.put_array("t", np.zeros((1,) * 15))
    with pytest.raises(InvalidArgumentError, match="tensor_schema"):
        bus.publisher("bytes").loan((2, 2), "u1")
    publisher = bus.publisher("t", TENSOR)
    for shape, dtype in (((-1, 2), "u1"), ((2, 2), None), (None, "u1")):
        with pytest.raises(InvalidArgumentError):
            publisher.loan(shape, dtype)
    with pytest.raises(TypeMismatchError):
        publisher.publish(bytes(64))
    assert "t" not in bus
    bus.put_array("t", [1.5, 2])
    with pytest.raises(TypeMismatchError, match="float64, not int64"):
        bus["t"].array("i8")
    with pytest.raises(TypeMismatchError, match="no header"):
        bus["t"].header()


def test_dlpack_takes_a_tensor_with_no_copy_and_keeps_it_alive(bus):
    bus.put_array("t", np.arange(6000, dtype="f4").reshape(60, 100))
    value = bus["t"]
    place = address(value.array())
    taken = [np.from_dlpack(value), np.from_dlpack(value.array())]
    column = np.from_dlpack(value.array()[::2, 7])
    value.__dlpack__()  # One that no consumer takes.
    del value
    for _ in range(5):
        bus.put_array("t", np.zeros((60, 100), "f4"))
    assert [(address(each), each[59, 99]) for each in taken] == [(place, 5999)] * 2
    assert column[:2].tolist() == [7, 207]

    def held():
        gc.collect()
        return sum(process.held_bytes for process in bus.stats().processes)

    assert held() > 0
    del taken, column
    assert held() == 0


def test_a_versioned_capsule_says_that_it_is_read_only(bus):
    publisher = bus.publisher("t", TENSOR)
    publisher.publish(publisher.loan((2, 3), "bfloat16"))
    capsule = bus["t"].__dlpack__(max_version=(1, 0), stream=None, dl_device=(1, 0))
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    managed = ctypes.string_at(pointer_in(capsule, b"dltensor_versioned"), 56)
    major, read_only, rank, code, bits = (managed[at] for at in (0, 24, 48, 52, 53))
    assert (major, read_only, rank, code, bits) == (1, 1, 2, 4, 16)
    assert bus["t"].array("u2").shape == (2, 3)
    with pytest.raises(BufferError):
        bus["t"].__dlpack__(dl_device=(2, 0))


def test_an_array_is_loaned_and_read_in_place(bus):
    lidar = bus.publisher("lidar/{sensor}", SCAN)
    loan = lidar.loan(2000)
    loan.shrink(1000)
    loan.header()["frame"] = 7
    loan.header()["sensor"] = "front"
    loan.array()["x"] = np.arange(1000)
    place = address(loan.array())
    lidar.publish(loan)
    value = bus["lidar/front"]
    assert (value.header()["frame"], address(value.array())) == (7, place)
    assert np.from_dlpack(value.array(SCAN)["x"])[999] == 999
    header, items = bus.reader("lidar/front", SCAN).read().value
    assert (header["frame"], address(items)) == (7, place)
    assert value.array(POINT).shape == value.as_(SCAN).items.shape == (1000,)
    assert latchbus.Filter("count == 1000 and frame == 7").matches(value)
    for other in (latchbus.array_schema(POINT), TENSOR, HEADER, "f8"):
        with pytest.raises(TypeMismatchError):
            value.array(other)


def test_items_are_taken_by_field_name_and_never_changed_in_silence(bus):
    dirty = np.full(16, 255, "u1").view(POINT.dtype)
    dirty["x"], dirty["ring"] = [1, 2], [3, 4]
    reordered = np.array([(3, 1), (4, 2)], [("ring", "u1"), ("x", ">f2")])
    hashes = set()
    for items in ([(1, 3), {"x": 2, "ring": 4}], dirty, reordered):
        bus.put_as("scan", SCAN, ({"frame": 1, "sensor": "a"}, items))
        hashes.add(bus["scan"].hash)
    assert len(hashes) == 1 and bus["scan"].array().tolist() == [(1, 3), (2, 4)]

    ranges = latchbus.array_schema("u1")
    assert bus.publisher("ranges", ranges).publish_batch([[1, 2], np.arange(3), []]) == 3
    assert bus["ranges"].as_(ranges).items.shape == (0,)
    for wrong in ([256], np.array([-1]), np.array([0.5]), np.zeros((2, 2), "u1")):
        with pytest.raises(InvalidArgumentError):
            bus.put_as("ranges", ranges, wrong)
    with pytest.raises(InvalidArgumentError, match="header and its items"):
        bus.put_as("scan", SCAN, dirty)


def test_cpp_shares_arrays_and_tensors(bus, program):
    point = latchbus.describe("robot::Point", [("x", "f4"), ("y", "f4")])
    path = latchbus.array_schema(point, "u2")
    bus.put_as("path", path, (7, [(1, 2), (3, 4)]))
    subprocess.run([program("LATCHBUS_TYPED_PEER"), "path"], check=True)
    assert bus["matrix"].array().tolist() == [[0, 2], [0, 4]]
    assert (bus["path"].header(), bus["path"].array(path).tolist()) == (8, [(1, 2)])


def test_an_encoded_message_keeps_its_descriptor(bus):
    imu = latchbus.encoded_schema("sensor_msgs/msg/Imu", "cdr", "ros2msg", b"\xff\0\n")
    bus.publisher("imu", imu).publish(b"message")
    assert (bus["imu"].schema, bus["imu"].as_(imu)) == (imu, b"message")
    assert bus["imu"].array().shape == (7,)
    with pytest.raises(TypeMismatchError, match=r"Imu \(cdr\)"):
        bus.put_as("imu", latchbus.encoded_schema("Stop", "cdr"), b"")


def test_versions_of_a_struct_convert_both_ways(bus):
    old = latchbus.evolves(latchbus.describe("Gains", [("p", "f4"), ("limit", "i2")]))
    fields = [("limit", "i8"), ("p", "f8"), ("d", "f4"), ("mode", "S8")]
    new = latchbus.evolves(latchbus.describe("Gains", fields), {"d": 0.25, "mode": b"auto"})
    bus.put_as("gains", old, (0.5, -7))
    assert bus.reader("gains", new).read().value.item() == (-7, 0.5, 0.25, b"auto")
    bus.put_as("gains", new, (9, 2, 1, ""))
    assert bus["gains"].as_(old).item() == (2, 9)
    bus.put_as("gains", new, (1 << 20, 2, 1, ""))
    with pytest.raises(TypeMismatchError, match="'gains', the field 'limit'"):
        bus["gains"].as_(old)
    with pytest.raises(TypeMismatchError):
        bus["gains"].as_(latchbus.describe("Gains", [("p", "f4")]))
    with pytest.raises(InvalidArgumentError, match="no field 'q'"):
        latchbus.evolves(old, {"q": 1})


def test_each_version_of_a_struct_is_recorded_and_still_converts_when_played(
    bus, directory, program
):
    def run(*words):
        command = [program("LATCHBUS_PROGRAM"), "--bus", "test", *words]
        subprocess.run(command, check=True, timeout=60)

    old = latchbus.evolves(latchbus.describe("Gains", [("p", "f4")]))
    new = latchbus.evolves(latchbus.describe("Gains", [("d", "f4"), ("p", "f8")]), {"d": 0.25})
    bus.put_as("old", old, (0.5,))
    bus.put_as("new", new, (1, 2))
    run("record", "#", "-o", directory / "run.mcap", "--count", "2", "--queue-depth", "16")
    run("play", directory / "run.mcap", "--flat-out", "--prefix", "played/")
    assert bus["played/old"].as_(new).item() == (0.25, 0.5)
    assert bus["played/new"].as_(old).item() == (2,)
