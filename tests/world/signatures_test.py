"""A callback of the wrong shape must be told the right one. usage: signatures_test.py BUILD-FOLDER"""

import re
import subprocess
import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / ".ci"))
from check_docs import compiler_command

CASES = {
    "each<Ship>([](const Ship&) {})": "each<T> takes (Ref<T>)",
    "on_enter<Ship>([](Ship&) {})": "callback takes (Ref<T>)",
    "on_change(&Ship::hull, [](int, int) {})": "(Ref<T>, was, now)",
    "on_items(&Ship::cargo, [](int) {})": "(Ref<T>, const ItemChange<Items>&)",
    "check<Ship>([](Ref<Ship>, Ship&) { return true; })": "Peer owner, T& proposed",
    "handle<Fire>([](Ref<Ship>, Fire) { return 1; })": "(Ref<Target>, Peer caller, Message)",
    "handle<Chat>([](Chat) {})": "takes (Peer caller, Message)",
    "handle<Fire>([](Ref<Ship>, Peer, Fire) { return Chat{}; })": "must give the Reply",
    "on_peer_join([] {})": "hook takes (Peer)",
    "start([] {})": "start takes a Task<>",
}

source = """#include "tickwire/world/world.h"
using namespace tickwire;
struct Ship { int hull; std::vector<int> cargo; };
struct Fire { using Target = Ship; using Reply = int; };
struct Chat {};
"""
for number, mistake in enumerate(CASES):
    source += f"void mistake{number}(World& world) {{ world.{mistake}; }}\n"

build = Path(sys.argv[1])
command = compiler_command(build)
if any("clang++" in word for word in command):
    command.append("-ferror-limit=0")
run = subprocess.run(command, cwd=build, input=source, text=True, capture_output=True)
for mistake, advice in CASES.items():
    if not re.search(f"error: static.*{re.escape(advice)}", run.stderr):
        sys.exit(f"{run.stderr}\nno error for {mistake} says {advice!r}")
