from diagnosing import diagnose  # noqa: F401
from programs import posenc, start_server  # noqa: F401
