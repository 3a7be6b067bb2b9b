"""What recording costs a server, and what seeking costs a viewer."""

import tempfile
from pathlib import Path
from statistics import mean

from .harness import Program, Table
from .scenes import run_scene

PLAYBACK = {
    "file_kb_per_second": ("file kB/s", ".0f"),
    "open_ms": ("open ms", ".2f"),
    "seek_ms": ("seek ms", ".2f"),
    "longest_seek_ms": ("longest", ".2f"),
    "play_ms_per_tick": ("play ms a tick", ".3f"),
}


def run_alone(settings, command, file, *flags):
    scene = [settings.build / "perf/scene", command, "--scene=crowd", f"--seed={settings.seed}"]
    with Program([*scene, f"--record={file}", *flags]) as program:
        return program.result(timeout=600)


def recording(settings):
    runs = {False: [], True: []}
    # Alternating, so that drift falls on both alike.
    for on in (False, True, True, False):
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "crowd.twr"
            run = run_scene(settings, "crowd", settings.clients, serve=[f"--record={file}"] * on)
            run["other_threads_ms"] = run["cpu_ms_per_tick"] - sum(run["shard_cpu_ms_per_tick"])
            runs[on].append({**run, **(run_alone(settings, "play", file) if on else {})})
    columns = {
        "name": ("", "s"),
        "cpu_ms_per_tick": ("CPU ms", ".2f"),
        "relative": ("relative", ".3f"),
        "other_threads_ms": ("off the shard ms", ".3f"),
        **PLAYBACK,
    }
    rows = []
    for name, on in {"crowd": False, "recorded": True}.items():
        keys = columns.keys() & runs[on][0].keys()
        rows.append({"name": name, **{key: mean(run[key] for run in runs[on]) for key in keys}})
    for row in rows:
        row["relative"] = row["cpu_ms_per_tick"] / rows[0]["cpu_ms_per_tick"]
    return Table(f"recording: crowd with {settings.clients:,} clients, per tick", columns, rows)


def seeking(settings):
    rows = []
    for seconds in (36, 360, 3600):
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "crowd.twr"
            run_alone(settings, "record", file, "--entities=1000", f"--seconds={seconds}")
            rows.append({"name": f"{seconds} s", **run_alone(settings, "play", file)})
    columns = {"name": ("", "s"), "file_mb": ("MB", ".0f"), **PLAYBACK}
    return Table("seeking: recordings of 1,000 walkers", columns, rows)


BENCHMARKS = {"recording": recording, "seeking": seeking}
