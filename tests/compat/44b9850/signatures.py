"""Checks that a call which bound to a released signature still binds alike."""

import functools
import inspect


def assert_accepts(module, name, released):
    """`released` reads like "a, b=, *, c=", where "=" marks an optional parameter."""
    signature = inspect.signature(functools.reduce(getattr, name.split("."), module))
    before, _, after = released.partition("*")
    positional, keywords = (part.replace(",", " ").split() for part in (before, after))
    names = [word.rstrip("=") for word in positional]
    assert list(signature.bind_partial(*names).arguments) == names
    signature.bind(**{word.rstrip("="): None for word in positional + keywords})
    signature.bind(**{word: None for word in positional + keywords if "=" not in word})
