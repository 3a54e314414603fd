"""The HTTP proxy that gRPC takes from the environment."""

import ipaddress
import os
import re

_SOCKETS = ("unix:", "unix-abstract:", "vsock:")


def is_local(address: str) -> bool:
    """Whether it means this machine, which a proxy would take to mean its own."""
    return address.startswith(_SOCKETS) or any(map(_is_loopback, _hosts(address)))


def proxy_advice(address: str | None) -> str:
    """The end of an error about `address`: empty unless its calls go to a proxy."""
    if address is None or is_local(address):
        return ""
    variable, url = _first_set("grpc_proxy", "https_proxy", "http_proxy")
    # gRPC ignores a proxy with another scheme. The password comes before the "@".
    proxy = re.fullmatch(r"http://(?:[^@/]*@)?([^@/]+)[^@]*", url)
    exempting, exempt = _first_set("no_grpc_proxy", "no_proxy")
    host, suffixes = _hosts(address)[0], exempt.lower().replace(",", " ").split()
    if proxy is None or host.endswith(tuple(suffixes)):
        return ""
    return (
        f"; {variable} sends calls through the proxy {proxy[1]!r}, so check that too, "
        f"or add {host!r} to {exempting}"
    )


def _first_set(*variables: str) -> tuple[str, str]:
    """A name and its value. With none set, the last name and an empty value."""
    name = next((name for name in variables if name in os.environ), variables[-1])
    return name, os.environ.get(name, "")


def _hosts(address: str) -> list[str]:
    """Those of a target such as `dns://RESOLVER/HOST:PORT` or `ipv6:[A]:1,[B]:2`."""
    listed = re.sub(r"^(dns|ipv4|ipv6):(//[^/]*)?/?", "", address.lower())
    return [
        re.sub(r"^\[(.*)\].*|^([^:]*):[^:]*$", r"\1\2", each)
        for each in listed.split(",")
    ]


def _is_loopback(host: str) -> bool:
    try:
        ip = ipaddress.ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return f".{host}".endswith((".localhost", ".localhost."))
    # A connection to 0.0.0.0 or :: goes to this machine as well.
    return ip.is_loopback or ip.is_unspecified
