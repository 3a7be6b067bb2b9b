"""Runs examples/fleet as real processes. usage: fleet_test.py BUILD-FOLDER"""

import contextlib
import signal
import sys
import time
import unittest
import urllib.error
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples/fleet"))
import local

BUILD = Path(sys.argv.pop(1))


def probe(server, path):
    try:
        return local.direct.open(f"http://127.0.0.1:{server.admin_port}{path}", timeout=30).status
    except urllib.error.HTTPError as refusal:
        return refusal.code


class FleetTest(unittest.TestCase):
    def fleet(self, *flags):
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        return local.Fleet(stack, BUILD, flags)

    def ends(self, process, status, words=None):
        if words:
            self.assertIn(words, process.stdout.read())
        self.assertEqual(process.wait(30), status)

    def test_four_players_fill_two_servers_which_end_with_their_matches(self):
        fleet = self.fleet("--match-seconds=2")
        matches = [fleet.ask_for_match() for _ in range(4)]
        self.assertEqual([each["server"] for each in matches], ["arena-1"] * 2 + ["arena-2"] * 2)
        intruder = fleet.play({**matches[0], "address": matches[2]["address"]})
        players = [fleet.play(each) for each in matches]
        self.ends(intruder, 1, "the login was refused")
        with self.assertRaisesRegex(urllib.error.HTTPError, "503"):
            fleet.ask_for_match()
        for match, player in zip(matches, players):
            output = player.stdout.read()
            self.assertIn(f"{match['server']}: 2 playing", output)
            self.assertIn("the match is over", output)
            self.ends(player, 0)
        for server in fleet.servers:
            self.ends(server.process, 0)
            self.assertEqual(server.state, "Shutdown")

    def test_sigterm_drains_a_busy_server_and_ends_an_idle_one_at_once(self):
        fleet = self.fleet("--drain-seconds=600")
        busy, idle = fleet.servers
        player = fleet.play(fleet.ask_for_match())
        self.assertIn("arena-1", player.stdout.readline())
        self.assertEqual([probe(busy, "/healthz"), probe(busy, "/readyz")], [200, 200])
        for server in fleet.servers:
            server.process.send_signal(signal.SIGTERM)
        self.ends(idle.process, 0)
        for _ in range(3000):
            if probe(busy, "/readyz") != 200:
                break
            time.sleep(0.01)
        self.assertEqual([probe(busy, "/healthz"), probe(busy, "/readyz")], [200, 503])
        self.ends(fleet.play(fleet.ask_for_match()), 1, "the server is being taken down")
        self.assertIsNone(player.poll())
        player.kill()
        busy.process.send_signal(signal.SIGTERM)
        self.ends(busy.process, 0)
        self.assertEqual([busy.state, idle.state], ["Shutdown"] * 2)

    def test_the_end_of_a_match_ends_a_drain_that_sigterm_began(self):
        fleet = self.fleet("--match-seconds=2", "--drain-seconds=600")
        player = fleet.play(fleet.ask_for_match())
        self.assertIn("arena-1", player.stdout.readline())
        fleet.servers[0].process.send_signal(signal.SIGTERM)
        self.ends(fleet.servers[0].process, 0)
        self.ends(player, 0, "the server says")

    def test_players_who_outstay_the_drain_are_told_why(self):
        fleet = self.fleet("--drain-seconds=0.2")
        player = fleet.play(fleet.ask_for_match())
        player.stdout.readline()
        fleet.servers[0].process.send_signal(signal.SIGTERM)
        self.ends(player, 0, "the server is being taken down")
        self.ends(fleet.servers[0].process, 0)


unittest.main(buffer=True)
