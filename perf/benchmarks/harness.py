"""Runs a server and its load as two processes, each on a CPU of its own."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path


class Failure(Exception):
    """A program did not do its part, so there is no figure."""


@dataclass
class Settings:
    build: Path
    seconds: float
    seed: int
    clients: int


@dataclass
class Table:
    """One benchmark's results. A row maps column keys to values, and may hold more."""

    title: str
    columns: dict  # key -> (heading, format)
    rows: list = field(default_factory=list)
    notes: list = field(default_factory=list)

    def render(self):
        def cell(row, key):
            return "" if row.get(key) is None else format(row[key], self.columns[key][1])

        lines = [[heading for heading, _ in self.columns.values()]]
        lines += [[cell(row, key) for key in self.columns] for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*lines)]
        aligned = (
            "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
            for line in lines
        )
        return "\n".join([self.title, *aligned, *self.notes])


def free_address():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return "127.0.0.1:%d" % probe.getsockname()[1]


class Program:
    """A child that ends by printing one line of JSON. It is killed if its block is left early."""

    def __init__(self, command, cpu=None, stderr=None):
        self.command = [str(word) for word in command]
        self.log = tempfile.TemporaryFile("w+")
        self.process = subprocess.Popen(
            self.command,
            stdout=subprocess.PIPE,
            stderr=stderr or self.log,
            text=True,
            preexec_fn=None if cpu is None else lambda: os.sched_setaffinity(0, {cpu}),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.__exit__(None, None, None)
        self.log.close()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)

    def result(self, timeout=30):
        try:
            output, _ = self.process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise Failure(f"{' '.join(self.command)} did not end") from None
        if self.process.returncode != 0:
            self.log.seek(0)
            raise Failure(f"{' '.join(self.command)} failed:\n{self.log.read()[-2000:]}")
        return json.loads(output)


def run_pair(program, seconds, both=(), serve=(), bots=(), bots_program=None):
    """Runs `program serve`, and `program bots` for `seconds`. Returns both results."""
    cpus = sorted(os.sched_getaffinity(0))
    address = free_address()
    print(f"running {program.name} {' '.join([*both, *serve, *bots])}", file=sys.stderr)
    serve_command = [program, "serve", f"--listen={address}", f"--seconds={seconds + 60}"]
    bots_command = [bots_program or program, "bots", f"--connect={address}", f"--seconds={seconds}"]
    with Program([*serve_command, *both, *serve], cpus[0]) as server:
        # Long enough for the server to note its memory before any client comes.
        time.sleep(0.6)
        with Program([*bots_command, *both, *bots], cpus[-1]) as load:
            load_result = load.result(seconds + 60)
        server.stop()
        return server.result(), load_result
