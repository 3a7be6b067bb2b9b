"""The scenes of the load tool, beside their references."""

from statistics import mean

from .harness import Failure, Table, run_pair

REAL_LINKS = ["--rtt_ms=20-200", "--loss=0.02"]
LOSSY_LINK = ["--rtt_ms=100", "--loss=0.02"]

CHECKS = {
    "fresh": ("fresh", ".4f"),
    "wrong": ("wrong", "d"),
    "missed_ticks": ("missed", "d"),
    "merged_ticks": ("merged", "d"),
}


def run_scene(settings, scene, clients, both=(), serve=(), bots=(), seconds=None):
    served, load = run_pair(
        settings.build / "perf/scene",
        seconds or settings.seconds,
        [f"--scene={scene}", f"--seed={settings.seed}", *both],
        serve,
        [f"--clients={clients}", *bots],
    )
    if load["connected"] != clients or load["dropped"] or "cpu_ms_per_tick" not in served:
        raise Failure(f"{scene} did not reach a steady state: {served} {load}")
    return {**served, **load}


def run_reference(settings, name, clients, serve=(), seconds=3):
    program = settings.build / "perf/reference" / name
    return run_pair(program, seconds, [f"--clients={clients}"], serve)[0]


def beside_the_floor(settings, clients, runs):
    """Runs the floor before and after each run, so that the machine's drift cancels."""
    floors = [run_reference(settings, "floor", clients)["cpu_ms_per_tick"]]
    rows = []
    for name, run in runs.items():
        row = {"name": name, **run()}
        floors.append(run_reference(settings, "floor", clients)["cpu_ms_per_tick"])
        row["floor_ms"] = mean(floors[-2:])
        row["ratio"] = row["cpu_ms_per_tick"] / row["floor_ms"]
        rows.append(row)
    return rows


CPU = {
    "name": ("", "s"),
    "cpu_ms_per_tick": ("CPU ms", ".2f"),
    "floor_ms": ("floor ms", ".2f"),
    "ratio": ("/ floor", ".2f"),
    "bytes_per_client_tick": ("B/client", ".0f"),
}


def crowd(settings):
    def tickwire(scene="crowd", **flags):
        return lambda: run_scene(settings, scene, settings.clients, **flags)

    def conventional(moving):
        def run():
            flags = [f"--moving={moving}", f"--seed={settings.seed}"]
            served = run_reference(settings, "conventional", settings.clients, flags, settings.seconds)
            return {**served, "bytes_per_client_tick": served["bytes_per_client"]}

        return run

    rows = beside_the_floor(
        settings,
        settings.clients,
        {
            "all walking": tickwire(),
            "a fifth walking": tickwire(both=["--moving=0.2"]),
            "all walking, real links": tickwire(bots=REAL_LINKS),
            "all walking, wider row": tickwire("crowd_wide"),
            "conventional, all walking": conventional(1),
            "conventional, a fifth": conventional(0.2),
        },
    )
    for row in rows[:4]:
        grown = row["resident_bytes"] - row["resident_bytes_before_clients"]
        row["kb_per_client"] = grown / settings.clients / 1000
        row["resident_mb"] = row["resident_bytes"] / 1e6
    more = {
        "kb_per_client": ("kB held/client", ".1f"),
        "resident_mb": ("MB in all", ".0f"),
        "join_seconds": ("join s", ".1f"),
        "received_per_client": ("inputs", ".0%"),
    }
    return Table(f"crowd: {settings.clients:,} clients at 60 Hz, per tick", {**CPU, **CHECKS, **more}, rows)


def idle(settings):
    cases = {"crowd": [], "and 100,000 idle": ["--idle_entities=100000"]}
    # Alternating, so that drift falls on both alike.
    runs = [
        (name, run_scene(settings, "crowd", settings.clients, serve=flags)["cpu_ms_per_tick"])
        for name, flags in [*cases.items(), *reversed(cases.items())]
    ]
    rows = [
        {"name": name, "cpu_ms_per_tick": mean(ms for case, ms in runs if case == name)}
        for name in cases
    ]
    for row in rows:
        row["relative"] = row["cpu_ms_per_tick"] / rows[0]["cpu_ms_per_tick"]
    columns = {key: CPU[key] for key in ("name", "cpu_ms_per_tick")}
    return Table(
        "idle: entities that never change and that no one sees",
        {**columns, "relative": ("relative", ".3f")},
        rows,
    )


def large(settings):
    rows = []
    for entities in (10_000, 100_000):
        flags = [f"--entities={entities}", "--moving=0.2"]
        row = {"name": f"{entities:,} entities", **run_scene(settings, "crowd", 100, both=flags)}
        rows.append(row)
        row["cpu"] = row["cpu_ms_per_tick"] / rows[0]["cpu_ms_per_tick"]
        row["resident_mb"] = row["resident_bytes"] / 1e6
        row["memory"] = row["resident_bytes"] / rows[0]["resident_bytes"]
    columns = {key: CPU[key] for key in ("name", "cpu_ms_per_tick")}
    columns |= {"cpu": ("x", ".1f"), "resident_mb": ("MB", ".0f"), "memory": ("x", ".1f")}
    return Table("large: crowd with a fifth walking and 100 clients", columns | CHECKS, rows)


def cubes(settings):
    def on(io):
        return lambda: run_scene(settings, "cubes", 16, serve=[f"--io={io}"])

    rows = beside_the_floor(settings, 16, {"auto": on("auto"), "epoll": on("epoll")})
    for row in rows:
        row["name"] = row["io"]
    columns = {**CPU, **{key: CHECKS[key] for key in ("missed_ticks", "merged_ticks")}}
    return Table("cubes: 16 players, per tick, physics included", columns, rows)


def bandwidth(scene):
    def run(settings):
        rows = [
            {"name": name, **run_scene(settings, scene, 1, bots=flags, seconds=2 * settings.seconds)}
            for name, flags in {"loopback": [], "100 ms, 2% loss": LOSSY_LINK}.items()
        ]
        columns = {"name": ("", "s"), "kb_per_client_second": ("kB/s", ".1f"), **CHECKS}
        return Table(f"{scene}: one client, with 42 bytes of headers a datagram", columns, rows)

    return run


BENCHMARKS = {
    "crowd": crowd,
    "idle": idle,
    "large": large,
    "cubes": cubes,
    **{scene: bandwidth(scene) for scene in ("bob", "swing", "wander", "asteroids")},
}
