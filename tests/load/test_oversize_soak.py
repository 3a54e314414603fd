"""Five minutes of ordinary calls and oversize messages, at three memory budgets."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from oversize import mix_calls

# Each message is larger than the part of its budget that gRPC may fill.
MESSAGE_MIB_BY_BUDGET = {"192MiB": 128, "256MiB": 200, "512MiB": 300}


def test_servers_outlast_five_minutes_of_oversize_messages(start_server):
    servers = {size: start_server("--memory", size) for size in MESSAGE_MIB_BY_BUDGET}
    with ThreadPoolExecutor(len(servers)) as pool:
        runs = {
            size: pool.submit(mix_calls, servers[size].address, mib, seconds=300)
            for size, mib in MESSAGE_MIB_BY_BUDGET.items()
        }
    for size, server in servers.items():
        assert server.process.poll() is None, server.log.read_text()[-4000:]
        calls, codes = runs[size].result()
        print(f"\n{size}: {calls} calls beside {Counter(code.name for code in codes)}")
        # A sanitizer reports leaks at the exit.
        server.process.terminate()
        assert server.process.wait(timeout=60) == 0, server.log.read_text()[-4000:]
