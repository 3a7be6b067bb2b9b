"""What game code pays for a write, for a change to a collection and for a remote call."""

import sys

from .harness import Failure, Program, Table

COLUMNS = {
    "name": ("", "s"),
    "ns": ("ns", ".2f"),
    "server_us": ("server us", ".1f"),
    "client_us": ("client us", ".1f"),
    "watched_us": ("with on_items", ".1f"),
    "bytes": ("bytes", ".1f"),
    "median_ms": ("median ms", ".2f"),
    "p99_ms": ("p99 ms", ".2f"),
    "wrong": ("wrong", ".0f"),
}
AUTHORS = ("", ", on a leased entity", ", by its owner")


def title(name):
    """A row's title, from the name and the arguments that perf/model.cc gives its benchmark."""
    kind, *words = name.split("/")
    if kind == "write":
        return f"write through {words[0]}, {'first of its tick' if words[2] == '1' else 'again'}"
    if kind == "change":
        way = "an item operation" if words[2] == "1" else "edit()"
        return f"one item in a {words[0]} of {int(words[1]):,}, by {way}{AUTHORS[int(words[3])]}"
    if kind == "call":
        return f"call and reply, {words[0]} a tick"
    return f"call and reply on loopback, {int(words[0]):,} Hz"


def model(settings):
    print("running model", file=sys.stderr)
    flags = ["--benchmark_format=json", f"--benchmark_min_time={settings.seconds / 50}"]
    with Program([settings.build / "perf/model", *flags]) as program:
        results = program.result(60 + settings.seconds)["benchmarks"]
    rows = {}
    for result in results:
        if result.get("error_occurred"):
            raise Failure(result["error_message"])
        name = title(result["name"])
        if name in rows:
            # The same change again, with a callback on the side that does not write.
            side = "server_us" if name.endswith(AUTHORS[2]) else "client_us"
            rows[name]["watched_us"] = result[side]
            rows[name]["wrong"] += result["wrong"]
        else:
            rows[name] = {key: result[key] for key in COLUMNS if key in result} | {"name": name}
    return Table("model: for each write, change or call", COLUMNS, list(rows.values()))


BENCHMARKS = {"model": model}
