"""The other ways to embed a server, each beside level 1 in C++."""

from functools import partial

from .harness import Failure, Table, run_pair
from .scenes import run_scene
from .transport import ROUNDS, in_turns


def interfaces(settings):
    def crowd(*flags):
        return [run_scene(settings, "crowd", settings.clients, serve=flags)["cpu_ms_per_tick"]]

    def crowd_beside_c(*flags):
        served, load = run_pair(
            settings.build / "perf/c_crowd",
            settings.seconds,
            [f"--clients={settings.clients}", f"--seed={settings.seed}"],
            flags,
            ["--scene=crowd"],
            bots_program=settings.build / "perf/scene",
        )
        if load["connected"] != settings.clients or load["dropped"] or load["wrong"]:
            raise Failure(f"the bots did not get the crowd: {load}")
        return [served["cpu_ms_per_tick"]]

    def replies(server, client):
        program = settings.build / "perf/transport/latency"
        seconds = 0.2 + settings.seconds / 10
        return [run_pair(program, seconds, serve=[server], bots=[client])[1]["median_us"]]

    table = Table(
        "interfaces: the same work through each, beside level 1 in C++",
        {
            "name": ("", "s"),
            "figure": ("figure", ".2f"),
            "level_1": ("level 1", ".2f"),
            "ratio": ("/ level 1", ".2f"),
        },
        notes=[f"Medians of {ROUNDS} runs, each between two of level 1.", "Target: 1.1 x level 1."],
    )
    one, two = "--level=1", "--level=2"
    threaded = partial(replies, one, one)
    for name, ours, level_1 in (
        ("polled: crowd, CPU ms a tick", partial(crowd, "--polled"), crowd),
        ("polled server: request and reply, us", partial(replies, two, one), threaded),
        ("polled client: request and reply, us", partial(replies, one, two), threaded),
        ("C: crowd, CPU ms a tick", partial(crowd_beside_c, "--c"), crowd_beside_c),
        ("C on both ends: request and reply, us", partial(replies, "--c", "--c"), threaded),
    ):
        [figures] = in_turns(ours, level_1)
        table.rows.append({"name": name, **dict(zip(("figure", "level_1", "ratio"), figures))})
    return table


BENCHMARKS = {"interfaces": interfaces}
