"""A DNS server and an HTTP proxy on loopback, which never pass anything on."""

import socketserver
import struct
import threading

NAME = "posenc.invalid"


class _Serving:
    def __enter__(self):
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Dns(_Serving, socketserver.UDPServer):
    """Gives `NAME` the address `ip`, once it has answered NXDOMAIN `refusals` times."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.ip, self.refusals = "127.0.0.1", 0

    def target(self, address):
        """For the port of `address`."""
        return f"dns://{self.address}/{NAME}:{address.rpartition(':')[2]}"

    def finish_request(self, request, sender):
        query, own = request
        question = query[12 : query.index(0, 12) + 5]
        labels = b"".join(bytes([len(p)]) + p.encode() for p in NAME.split("."))
        is_ours = question[:-5].lower() == labels
        wants_ipv4 = question[-4:-2] == b"\0\1"
        exists, record = is_ours and self.refusals == 0, b""
        if exists and wants_ipv4:
            record = struct.pack("!3HIH", 0xC00C, 1, 1, 0, 4)
            record += bytes(map(int, self.ip.split(".")))
        elif is_ours and wants_ipv4:
            self.refusals -= 1
        header = struct.pack("!5H", 0x8180 if exists else 0x8183, 1, bool(record), 0, 0)
        own.sendto(query[:2] + header + question + record, sender)


class Proxy(_Serving, socketserver.TCPServer):
    """Refuses every request, and keeps its first line."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.requests = []

    def finish_request(self, request, _):
        self.requests.append(request.recv(4096).decode().partition("\r")[0])
        request.sendall(b"HTTP/1.0 403 Forbidden\r\n\r\n")
