"""Tries each limit of docs/limits.md, a case to a process, with its memory and time capped."""

import argparse
import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

GIB = 1 << 30
HEAVY = "heavy_limits"
# Every case with "Limits" in the name of its group runs. These try a limit beside something else.
OTHER_CASES = {
    "io_test": ["VirtualNetwork.HoldsABoundedNumber*", "*.DropsAndCountsOversizeDatagrams*"],
    "transport_test": [
        "Connect.AWrongKeyAndNoServer*", "Connected.SilenceSuspends*", "Gate.AThousandClients*",
        "Lanes.OneByteOverTheLimit*", "Options.ThatCannotWorkAreNamed", "Frames.BeyondTheCredit*",
        "Admission.TheNetworksOfOneIpv6Site*",
    ],
    "endpoint_test": ["MessageServer.KeepsOnlySoMany*"],
    "ticket_test": ["Tickets.OneOf8KiB*"],
    "world_test": ["Abuse.LongCallsBetweenClients*", "Inputs.AMissingOneRepeats*"],
    "prediction_test": ["Interpolation.AnOutageCarries*", "Rewind.ItReadsBetweenTicks*"],
    "record_test": ["Recording.AStateJustOver*"],
    "shard_test": [
        "Carried.ACarrierRefuses*", "FanOutTest.ClientsSpread*", "Host.LinksAreLimited*",
        "RoomsTest.AFullOneRefuses*", "RoomsTest.CallsBeyondTheLimit*", "ServerLog.AFloodIsCut*",
        "Session.ALateServerSends*",
    ],
    "observe_test": ["Traces.AreBounded*", "Metrics.AShardThatIsStuck*"],
    "hosting_test": [],
    "physics_test": ["FaultyValues.TheEndsOfEachRange*", "Runaways.SpeedsAreLimited*"],
    "body_prediction_test": [],
    "c_api_test": [],
    HEAVY: ["Churn.*"],
}  # fmt: skip


def caps_of(program):
    """Bytes of address space, and seconds of CPU time."""
    return (8 * GIB, 60) if program.name == HEAVY else (GIB, 10)


def cases_in(program, pattern):
    words = [program, "--gtest_list_tests", f"--gtest_filter={pattern}"]
    group, cases = "", []
    for line in subprocess.check_output(words, text=True).splitlines():
        if line.startswith("  "):
            cases.append(group + line.split()[0])
        elif line:
            group = line.split()[0]
    if not cases:
        sys.exit(f"limits: {program} has no case {pattern}")
    return cases


def passes(program, case):
    memory, seconds = caps_of(program)

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # For a case that hangs asleep.
        signal.alarm(5 * seconds)

    # A case that is killed cannot remove its files, and each arena reserves 64 MiB of addresses.
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen(
            [program, f"--gtest_filter={case}", "--gtest_brief=1"],
            env=os.environ | {"MALLOC_ARENA_MAX": "2", "TEST_TMPDIR": folder + "/"},
            stdout=output,
            stderr=output,
            preexec_fn=cap,
        )
        _, status, usage = os.wait4(child.pid, 0)
        code = child.returncode = os.waitstatus_to_exitcode(status)
        verdict = "ok" if code == 0 else "FAILED" if code > 0 else signal.Signals(-code).name
        used = usage.ru_utime + usage.ru_stime
        print(f"{verdict:8}{used:6.1f} s{usage.ru_maxrss // 1024:6} MiB  {case}", flush=True)
        if code != 0:
            output.seek(0)
            print(output.read(4000), flush=True)
    return code == 0


def main():
    parser = argparse.ArgumentParser(prog="./dev limits", description=__doc__)
    parser.add_argument("--build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--programs", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("pattern", nargs="?", type=re.compile, default="", help="of the cases to run")
    given = parser.parse_args()
    if given.programs:
        return print(*(f"tests/{name}" for name in OTHER_CASES), sep="\n")
    results = []
    for name, others in OTHER_CASES.items():
        program = given.build / "tests" / name
        patterns = others if name == "io_test" else ["*Limits*.*", *others]
        cases = [case for pattern in patterns for case in cases_in(program, pattern)]
        results += [passes(program, case) for case in cases if given.pattern.search(case)]
    print(f"{sum(results)} passed, {results.count(False)} failed")
    sys.exit(0 if results and all(results) else 1)


if __name__ == "__main__":
    main()
