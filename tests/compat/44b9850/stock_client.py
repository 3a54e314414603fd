"""A gRPC client that has only grpcio, protobuf and the release's descriptors."""

import grpc
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    json_format,
    message_factory,
)

from harness import HERE, PATIENCE

_FILES = descriptor_pb2.FileDescriptorSet.FromString(
    (HERE / "schemas.binpb").read_bytes()
).file
_POOL = descriptor_pool.DescriptorPool()
for _file in _FILES:
    _POOL.Add(_file)

# By the method's name: its path and its descriptor.
METHODS = {
    method.name: (f"/{file.package}.{service.name}/{method.name}", method)
    for file in _FILES
    for service in file.service
    for method in service.method
}


def _message_class(type_name):
    descriptor = _POOL.FindMessageTypeByName(type_name.lstrip("."))
    if hasattr(message_factory, "GetMessageClass"):
        return message_factory.GetMessageClass(descriptor)
    return message_factory.MessageFactory(_POOL).GetPrototype(descriptor)


def start(channel, name, requests, metadata=None):
    """Starts a call whose requests are proto JSON, and returns its responses."""
    path, method = METHODS[name]
    request = _message_class(method.input_type)
    # On the wire, every kind of call is a stream each way.
    stub = channel.stream_stream(
        path, request.SerializeToString, _message_class(method.output_type).FromString
    )
    messages = (json_format.ParseDict(fields, request()) for fields in requests)
    return stub(messages, timeout=PATIENCE, metadata=metadata)


def call(channel, name, *requests, metadata=None):
    return list(start(channel, name, requests, metadata))


def code_of(channel, name, *requests, metadata=None):
    try:
        call(channel, name, *requests, metadata=metadata)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def as_json(message):
    return json_format.MessageToDict(message, preserving_proto_field_name=True)
