"""Many rooms, several shards, and one room fanned out. Each figure is CPU time, not wall time."""

from statistics import mean

from .harness import Table
from .scenes import CHECKS, run_scene

ROOM_CLIENTS = 8
ROOM_ENTITIES = 50
# One CPU serves 8,000 clients at this rate, and one decodes for them.
ROOM_TICK_RATE = 5


def alternating(cases, run, keys):
    """Runs the cases forwards and then backwards, so that drift falls on all alike."""
    runs = [(name, run(case)) for name, case in [*cases.items(), *reversed(cases.items())]]
    rows = []
    for name in cases:
        own = [result for case, result in runs if case == name]
        row = {"name": name, **{key: mean(result[key] for result in own) for key in keys}}
        row["fresh"] = min(result["fresh"] or 0 for result in own)
        for key in ("wrong", "missed_ticks", "merged_ticks"):
            row[key] = sum(result[key] for result in own)
        rows.append(row)
    return rows


def run_rooms(settings, rooms, shards, tick_rate):
    clients = rooms * ROOM_CLIENTS
    result = run_scene(
        settings,
        "crowd",
        clients,
        both=[f"--entities={ROOM_ENTITIES}", f"--tick_rate={tick_rate}"],
        serve=[f"--rooms={rooms}", f"--shards={shards}"],
        seconds=settings.seconds + clients / 800,
    )
    result["us_per_client"] = 1000 * result["cpu_ms_per_tick"] / clients
    result["kb_per_room"] = result["resident_bytes"] / rooms / 1000
    return result


def per_client(title, cases, settings, more):
    rows = alternating(cases, lambda case: run_rooms(settings, *case), ["us_per_client", *more])
    for row in rows:
        row["relative"] = row["us_per_client"] / rows[0]["us_per_client"]
    columns = {
        "name": ("", "s"),
        "us_per_client": ("CPU us/client", ".2f"),
        "relative": ("relative", ".2f"),
    }
    return Table(title, {**columns, **more, **CHECKS}, rows)


def rooms(settings):
    return per_client(
        f"rooms: {ROOM_CLIENTS} clients and {ROOM_ENTITIES} walkers each, at {ROOM_TICK_RATE} Hz",
        {f"{count:,} rooms": (count, 1, ROOM_TICK_RATE) for count in (10, 1000)},
        settings,
        {"kb_per_room": ("process kB/room", ".0f")},
    )


def shards(settings):
    return per_client(
        f"shards: 60 rooms of {ROOM_CLIENTS} clients and {ROOM_ENTITIES} walkers, at 60 Hz",
        {"1 shard": (60, 1, 60), "2 shards": (60, 2, 60)},
        settings,
        {},
    )


def fan_out(settings):
    def run(senders):
        result = run_scene(settings, "crowd", settings.clients, serve=[f"--shards={senders + 1}"])
        return {**result, "game_ms": result["shard_cpu_ms_per_tick"][0]}

    cases = {"one thread": 0, "1 sender": 1, "2 senders": 2}
    rows = alternating(cases, run, ["cpu_ms_per_tick", "game_ms"])
    for row in rows:
        row["game_share"] = row["game_ms"] / rows[0]["cpu_ms_per_tick"]
        row["relative"] = row["cpu_ms_per_tick"] / rows[0]["cpu_ms_per_tick"]
    columns = {
        "name": ("", "s"),
        "game_ms": ("game's shard, ms", ".2f"),
        "game_share": ("/ one thread", ".2f"),
        "cpu_ms_per_tick": ("all threads, ms", ".2f"),
        "relative": ("/ one thread", ".2f"),
    }
    return Table(f"fan_out: crowd, {settings.clients:,} clients at 60 Hz, per tick", {**columns, **CHECKS}, rows)


BENCHMARKS = {"rooms": rooms, "shards": shards, "fan_out": fan_out}
