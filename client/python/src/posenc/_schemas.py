"""The message classes of `posenc.v1`, built from the compiled schemas.

Generated modules are tied to a range of protobuf releases, and a descriptor set is
not. The pool is private, so a program may also import stubs of its own.
"""

import functools
from importlib import resources
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# An instance of a class that exists only at run time.
Message = Any


def _load(pool: descriptor_pool.DescriptorPool) -> list[Any]:
    compiled = resources.files("posenc").joinpath("schemas.binpb").read_bytes()
    files = descriptor_pb2.FileDescriptorSet.FromString(compiled).file
    for file in files:
        pool.AddSerializedFile(file.SerializeToString())
    return [pool.FindFileByName(file.name) for file in files]


POOL = descriptor_pool.DescriptorPool()
FILES = _load(POOL)


@functools.cache
def message_class(name: str) -> Any:
    descriptor = POOL.FindMessageTypeByName(f"posenc.v1.{name}")
    if hasattr(message_factory, "GetMessageClass"):
        return message_factory.GetMessageClass(descriptor)
    factory: Any = message_factory.MessageFactory(POOL)  # Before protobuf 4.22.
    return factory.GetPrototype(descriptor)
