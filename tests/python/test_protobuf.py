"""Protobuf's generated classes as types."""

import importlib
import random
import subprocess
import warnings
from pathlib import Path

import pytest

import latchbus
from latchbus import InvalidArgumentError, TypeMismatchError

SCHEMAS = Path(__file__).resolve().parents[1] / "encodings/schemas"


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    directory = tmp_path_factory.mktemp("generated")
    command = ["protoc", f"--python_out={directory}", "robot.proto", "legacy.proto"]
    subprocess.run(command, cwd=SCHEMAS, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        return importlib.import_module("robot_pb2"), importlib.import_module("legacy_pb2")


@pytest.fixture
def robot(generated):
    return generated[0]


def compiled(directory, body):
    """Another version of robot.Goal."""
    (directory / "other.proto").write_text(f'syntax = "proto3"; package robot; message Goal {body}')
    subprocess.run(["protoc", "-o", "other.desc", "other.proto"], cwd=directory, check=True)
    descriptor = (directory / "other.desc").read_bytes()
    return latchbus.encoded_schema("robot.Goal", "protobuf", "protobuf", descriptor)


@pytest.mark.parametrize("size", [0, 5, 2 << 20])
def test_a_message_of_any_size_reaches_every_kind_of_reader(bus, robot, size):
    goal = robot.Goal(label="x" * size)
    subscriber = bus.subscribe("goal")
    assert bus.publisher("goal", robot.Goal).publish(goal) == 1
    assert bus.publisher("goal", robot.Goal).try_publish(goal) == 2
    assert bus.put_as("goal", robot.Goal, goal) == 3
    assert bytes(bus["goal"]) == goal.SerializeToString()
    assert bus["goal"].as_(robot.Goal) == goal
    assert bus.reader("goal", robot.Goal).read().value == goal
    assert subscriber.try_next().as_(robot.Goal) == goal


def test_another_message_is_refused(bus, robot):
    publisher = bus.publisher("goal", robot.Goal)
    publisher.publish(robot.Goal())
    for wrong in (
        lambda: publisher.publish(robot.Stop()),
        lambda: bus.publisher("goal", robot.Stop),
        lambda: bus.put_as("other", robot.Goal, robot.Stop()),
        lambda: bus["goal"].as_(robot.Stop),
        lambda: bus.reader("goal", robot.Stop).read(),
    ):
        with pytest.raises(TypeMismatchError, match="robot.Stop"):
            wrong()
    assert bus["goal"].seq == 1 and "other" not in bus


def test_a_required_field_is_needed(bus, generated):
    order = generated[1].Order
    with pytest.raises(InvalidArgumentError, match="required id"):
        bus.put_as("order", order, order())
    bus.put_as("order", order, b"")
    with pytest.raises(TypeMismatchError, match="not a well-formed legacy.Order"):
        bus["order"].as_(order)


def test_a_program_with_no_generated_code_reads_and_writes_by_the_descriptor(
    bus, robot, start_python
):
    message = robot.Everything(small=1)
    message.at.FromSeconds(60)
    bus.put_as("all", robot.Everything, message)
    script = """
        import sys
        assert not any(name.startswith("google.protobuf") for name in sys.modules)
        message = bus["all"].as_()
        message.small += message.at.seconds
        bus.put_as("all", bus["all"].schema, message)
    """
    assert start_python(script).communicate() == ("", "")
    assert bus["all"].as_(robot.Everything).small == 61


def test_versions_follow_the_rules_of_protobuf(bus, robot, tmp_path):
    bus.put_as("goal", robot.Goal, robot.Goal(label="old"))
    newer = compiled(tmp_path, "{ string name = 3; int32 priority = 9; }")
    assert bus["goal"].as_(newer).name == "old"
    bus.put_as("goal", newer, b"\x1a\x03new\x48\x07")
    assert (bus["goal"].as_(robot.Goal).label, bus["goal"].as_().priority) == ("new", 7)
    broken = compiled(tmp_path, "{ double max_speed = 2; }")
    with pytest.raises(TypeMismatchError, match="field 2"):
        bus.put_as("other", robot.Goal, robot.Goal())
        bus.put_as("other", broken, b"")


def test_a_service_takes_and_gives_messages(bus, robot):
    server = bus.server("plan", robot.Goal, robot.Point)
    call = bus.client("plan", robot.Goal, robot.Point).send(robot.Goal(target={"x": 2}))
    request = server.next(30)
    request.reply(request.value.target)
    assert call.get(30) == robot.Point(x=2)


def test_a_mutated_value_or_descriptor_is_read_or_refused(bus, robot):
    def mutated(data):
        changed = bytearray(data)
        changed[chance.randrange(len(data))] = chance.randrange(256)
        return bytes(changed)

    chance = random.Random(1)
    bus.put_as("goal", robot.Goal, robot.Goal(target={"x": 1}, label="dock"))
    data, descriptor = bytes(bus["goal"]), bus["goal"].schema.encoding.descriptor
    refused = 0
    for number in range(200):
        given = mutated(descriptor) if number % 2 else descriptor
        schema = latchbus.encoded_schema("robot.Goal", "protobuf", "protobuf", given)
        bus.put_as(f"k/{number}", schema, data if number % 2 else mutated(data))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                bus[f"k/{number}"].as_()
        except TypeMismatchError:
            refused += 1
    assert 20 < refused < 200
