"""`posenc.table` and the other methods of `Client` that need no client of your own."""

import functools
import inspect
from typing import TYPE_CHECKING, Any

from posenc._client import Client
from posenc._settings import variable


@functools.cache
def _shared_client(address: str | None) -> Client:
    return Client(address)


def _as_function(method: Any) -> Any:
    @functools.wraps(method)
    def function(*arguments: Any, **keywords: Any) -> Any:
        return method(_shared_client(variable("POSENC_SERVER")), *arguments, **keywords)

    # So that pickle finds it, and help() shows no `self`.
    function.__module__, function.__qualname__ = "posenc", method.__name__
    _, *parameters = (signature := inspect.signature(method)).parameters.values()
    vars(function)["__signature__"] = signature.replace(parameters=parameters)
    return function


if TYPE_CHECKING:  # A bound method has the right type, overloads included.
    table = Client().table
    encode = Client().encode
    resolve_model = Client().resolve_model
    describe_model = Client().describe_model
    compare_models = Client().compare_models
    extend = Client().extend
    diagnose = Client().diagnose
    plot = Client().plot
else:
    table = _as_function(Client.table)
    encode = _as_function(Client.encode)
    resolve_model = _as_function(Client.resolve_model)
    describe_model = _as_function(Client.describe_model)
    compare_models = _as_function(Client.compare_models)
    extend = _as_function(Client.extend)
    diagnose = _as_function(Client.diagnose)
    plot = _as_function(Client.plot)
