"""What the admin port costs a crowd."""

import os
import socket
import threading
import urllib.request
from statistics import median, quantiles

from .harness import Failure, Table
from .scenes import run_scene

# The readers ask far more often than people do, so that every turn of the port holds their cost.
READERS = {
    "metrics, 4 scrapes a second": ("metrics", 0.25),
    "tracing without a pause": ("trace?seconds=0.2", 0),
    "inspector": ("api/room?room=main&client=1", 0.5),
}


class Reader(threading.Thread):
    """Asks for one URL again and again, from the bots' CPU."""

    def __init__(self, url, pause):
        super().__init__()
        self.url, self.pause, self.answers, self.done = url, pause, 0, threading.Event()

    def run(self):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while not self.done.is_set():
            try:
                with opener.open(self.url, timeout=5) as response:
                    response.read()
                self.answers += 1
                self.done.wait(self.pause)
            except OSError:
                self.done.wait(0.05)


def cost(settings, path, pause):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = "127.0.0.1:%d" % probe.getsockname()[1]
    reader = Reader(f"http://{address}/{path}", pause)
    reader.start()
    try:
        flags = [f"--admin={address}", "--admin_by_turns"]
        result = run_scene(settings, "crowd", settings.clients, serve=flags, seconds=4 * settings.seconds)
    finally:
        reader.done.set()
        reader.join()
    ratios = result.get("admin_cpu_ratios", [])
    if len(ratios) < 4 or reader.answers < len(ratios) / 2:
        raise Failure(f"{path} was read {reader.answers} times in {len(ratios)} turns")
    # The standard error of a median, from the quartiles. Neighbouring ratios share turns, so only
    # every other one counts as evidence.
    low, _, high = quantiles(ratios)
    error = 0.93 * (high - low) / (len(ratios) / 2) ** 0.5
    return {**result, "added": median(ratios) - 1, "error": error, "reads": reader.answers}


def observe(settings):
    rows = [{"name": name, **cost(settings, *how)} for name, how in READERS.items()]
    columns = {
        "name": ("", "s"),
        "cpu_ms_per_tick": ("CPU ms", ".2f"),
        "added": ("added", "+.1%"),
        "error": ("standard error", ".1%"),
        "reads": ("reads", "d"),
    }
    return Table("observe: crowd with the admin port open and read every other second", columns, rows)


BENCHMARKS = {"observe": observe}
