"""Whether any cost grows faster than its job: each shape of work at three sizes."""

import json
import resource
import shlex
import subprocess
import sys
from itertools import groupby

from .harness import Failure, Program, Table

GROWTH = '"/ size before" is the worse side\'s cost for each unit, over that at a tenth the size.'
SIZES = {"name": ("", "s"), "size": ("size", ",d"), "unit": ("for each", "s")}
COLUMNS = SIZES | {
    "server_ns": ("server ns", ",.0f"),
    "client_ns": ("clients ns", ",.0f"),
    "bytes": ("bytes", ",.1f"),
    "growth": ("/ size before", ".2f"),
}

TYPE = """
struct Type{0} {{
  tw::Pose pose;
  int health = 0;
  std::string name;
  std::vector<int> items;
  void serialize(auto& ar) {{
    tw::field(ar, "pose", pose, tw::precision(0.01));
    ar(CEREAL_NVP(health), CEREAL_NVP(name), CEREAL_NVP(items));
  }}
}};
void declare{0}(tw::Schema& schema) {{ schema.entity<Type{0}>("Type{0}"); }}
void use{0}(tw::World& world) {{ world.spawn(Type{0}{{}}).edit()->health += 1; }}
"""


def run_cases(settings, name, prefix=""):
    """The rows of the cases whose names begin with `prefix`, less that."""
    print(f"running {name} {prefix}", file=sys.stderr)
    with Program([settings.build / "perf" / name, prefix]) as program:
        rows = program.result(600)
    for _, case in groupby(rows, lambda row: row["name"]):
        smaller, *larger = case
        for row in larger:
            sides = [side for side in ("server_ns", "client_ns") if smaller[side] > 0]
            row["growth"] = max(row[side] / smaller[side] for side in sides)
            smaller = row
    for row in rows:
        row["name"] = row["name"].removeprefix(prefix)
        row["server_ms"] = row["server_ns"] * row["job"] / 1e6
        row["client_ms"] = row["client_ns"] * row["job"] / 1e6
        row["kb"] = row["bytes"] * row["job"] / 1e3
    return rows


def sweep(settings):
    rows = run_cases(settings, "sweeper")
    return Table("sweep: CPU time and bytes for each unit of work", COLUMNS, rows, [GROWTH])


def sweep_c(settings):
    rows = run_cases(settings, "interface_sweeper", "C: ")
    for name, case in groupby(rows, lambda row: row["name"]):
        with Program([settings.build / "perf/sweeper", name]) as program:
            twins = {twin["size"]: twin for twin in program.result(600) if twin["name"] == name}
        for row in case:
            if twin := twins.get(row["size"]):
                for side in ("server", "client"):
                    row[f"{side}_ratio"] = row[f"{side}_ns"] / twin[f"{side}_ns"]
    ratios = {"server_ratio": ("server / C++", ".2f"), "client_ratio": ("clients / C++", ".2f")}
    return Table("sweep_c: the same through the C interface", COLUMNS | ratios, rows, [GROWTH])


def sweep_command(settings):
    columns = SIZES | {
        "server_ms": ("CPU ms", ",.1f"),
        "server_ns": ("ns each", ",.0f"),
        "peak_mb": ("peak MB", ".0f"),
        "kb": ("output kB", ",.0f"),
        "growth": COLUMNS["growth"],
    }
    rows = run_cases(settings, "interface_sweeper", "tickwire ")
    return Table("sweep_command: one run of `tickwire`, with its start", columns, rows, [GROWTH])


def sweep_http(settings):
    columns = SIZES | {
        "client_ms": ("answer ms", ".2f"),
        "client_ns": ("ns each", ",.0f"),
        "server_ms": ("shard ms", ".3f"),
        "kb": ("kB", ",.0f"),
        "growth": COLUMNS["growth"],
    }
    rows = run_cases(settings, "interface_sweeper", "GET ")
    return Table("sweep_http: one request to the admin port", columns, rows, [GROWTH])


def nested_objects(levels):
    """An entity type in which each level is a struct with a field and the next level."""
    source = "struct Level0 { void serialize(auto&) {} };\n"
    for level in range(1, levels + 1):
        source += f"struct Level{level} {{ int value = 0; Level{level - 1} inner;\n"
        source += "  void serialize(auto& ar) { ar(CEREAL_NVP(value), CEREAL_NVP(inner)); } };\n"
    return source + f'void declare(tw::Schema& s) {{ s.entity<Level{levels}>("Deep"); }}\n'


def compile_time(settings):
    commands = json.loads((settings.build / "compile_commands.json").read_text())
    words = shlex.split(next(c for c in commands if "docs_example" in c["file"])["command"])
    words = [word for word in words[: words.index("-MD")] if word != "ccache"]
    files = {f"{types} types": "".join(map(TYPE.format, range(types))) for types in (0, 5, 50)}
    files |= {f"objects {levels} deep": nested_objects(levels) for levels in (2, 20, 200)}
    rows = []
    for name, body in files.items():
        print(f"compiling {name}", file=sys.stderr)
        source = "#include <tickwire/tickwire.h>\nnamespace tw = tickwire;\n" + body
        row = {"name": name}
        for level in ("-O0", "-O2"):
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            command = [*words, level, "-c", "-o", "/dev/null", "-xc++", "-"]
            if subprocess.run(command, input=source, text=True, cwd=settings.build).returncode:
                raise Failure("the file does not compile")
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            row[level] = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        rows.append(row)
    columns = {"name": ("", "s"), "-O0": ("-O0", ".1f"), "-O2": ("-O2", ".1f")}
    return Table("compile: CPU seconds for entity types of four fields, or for a deep one", columns, rows)


BENCHMARKS = {
    "sweep": sweep,
    "sweep_c": sweep_c,
    "sweep_command": sweep_command,
    "sweep_http": sweep_http,
    "compile": compile_time,
}
