"""Protobuf's messages and descriptors. That package is imported only once one of them is used."""

from __future__ import annotations

import functools
import importlib
from typing import Any

from ._errors import InvalidArgumentError, TypeMismatchError


def _module(name: str) -> Any:
    return importlib.import_module(f"google.protobuf.{name}")


def is_message_class(given: Any) -> bool:
    return isinstance(given, type) and hasattr(getattr(given, "DESCRIPTOR", None), "file")


def descriptor_set(message_class: Any) -> bytes:
    """Its file comes after those that it imports, as protoc writes them."""
    files: dict[str, bytes] = {}

    def add(file: Any) -> None:
        if file.name not in files:
            for imported in file.dependencies:
                add(imported)
            files[file.name] = file.serialized_pb

    add(message_class.DESCRIPTOR.file)
    whole = _module("descriptor_pb2").FileDescriptorSet()
    for serialised in files.values():
        whole.file.add().MergeFromString(serialised)
    return bytes(whole.SerializeToString())


@functools.lru_cache(maxsize=256)
def class_from_descriptor(type_name: str, descriptor: bytes) -> Any:
    """In a pool of its own, so that versions of one message do not collide."""
    pool = _module("descriptor_pool").DescriptorPool()
    whole = _module("descriptor_pb2").FileDescriptorSet()
    try:
        whole.ParseFromString(descriptor)
        waiting = {file.name: file for file in whole.file}

        def add(name: str) -> None:
            if (file := waiting.pop(name, None)) is not None:
                for imported in file.dependency:
                    add(imported)
                pool.AddSerializedFile(file.SerializeToString())

        for name in list(waiting):
            add(name)
        found = pool.FindMessageTypeByName(type_name)
        factory = _module("message_factory")
        # Newer releases of protobuf have only this function, and older ones only the method.
        if hasattr(factory, "GetMessageClass"):
            return factory.GetMessageClass(found)
        return factory.MessageFactory(pool).GetPrototype(found)
    except Exception as error:  # Each of protobuf's three implementations has its own kinds.
        raise TypeMismatchError(f"the descriptor of {type_name} is malformed: {error}") from None


def serialise(message: Any) -> bytes:
    if not message.IsInitialized():
        missing = ", ".join(message.FindInitializationErrors())
        name = message.DESCRIPTOR.full_name
        raise InvalidArgumentError(f"the {name} lacks the required {missing}")
    return bytes(message.SerializePartialToString())


def parse(message_class: Any, data: memoryview) -> Any:
    """`None` if the bytes are malformed, or lack a required field."""
    message = message_class()
    try:
        # At a stray end-group tag protobuf stops early, and only warns.
        is_whole = message.MergeFromString(data) == len(data)
    except (_module("message").DecodeError, UnicodeDecodeError, RuntimeWarning):
        return None
    return message if is_whole and message.IsInitialized() else None
