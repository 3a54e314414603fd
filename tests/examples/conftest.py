from programs import posenc, start_server  # noqa: F401
