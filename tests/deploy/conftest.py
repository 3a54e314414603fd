from programs import posenc  # noqa: F401
