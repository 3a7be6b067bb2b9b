"""Runs `tickwire inspect` on the file of version 1, which format_test.cc describes.

usage: inspect_test.py TICKWIRE-PROGRAM RECORDING
"""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TICKWIRE, RECORDING = sys.argv.pop(1), Path(sys.argv.pop(1))


class Inspect(unittest.TestCase):
    def call(self, *words, file=RECORDING, code=0):
        done = subprocess.run([TICKWIRE, "inspect", file, *words], capture_output=True, timeout=60)
        self.assertEqual(done.returncode, code, done.stderr)
        return done.stdout + done.stderr

    def altered(self, contents):
        file = Path(self.enterContext(tempfile.TemporaryDirectory())) / "altered.twr"
        file.write_bytes(contents)
        return file

    def test_the_summary_and_the_fields_keep_hostile_names_as_text(self):
        text = self.call("--fields").decode()
        self.assertIn("ticks    0 to 4331 at 60 Hz, 72.2 s", text)
        self.assertRegex(text, r'29 +1 +28  "Dot \\"\\033\]0;x')
        self.assertRegex(text, r'%  "Sampler" "list"\n')
        self.assertEqual([c for c in text if c != "\n" and not c.isprintable()], [])

    def test_the_costs_add_up_to_the_file(self):
        costs = json.loads(self.call("--json"))["costs"]
        self.assertEqual(sum(cost["bytes"] for cost in costs), RECORDING.stat().st_size)
        fields = [cost["field"] for cost in costs if "field" in cost]
        self.assertEqual(fields[0], "list")
        self.assertEqual(len(fields), 23)

    def test_json_gives_the_values_at_a_tick(self):
        document = json.loads(self.call("--json", "--at", "11").decode("ascii"))
        self.assertEqual((document["room"], document["tick"]), ("<room>\r\n", 11))
        sampler, *dots = document["entities"]
        self.assertEqual((sampler["owner"], sampler["player"], len(dots)), (1, True, 10))
        self.assertEqual(dots[2]["parent"], sampler["id"])
        fields = sampler["fields"]
        self.assertEqual(fields["pose"]["position"], [2.75, -3.5, 1e9])
        self.assertAlmostEqual(fields["turn"][1], 0.8, delta=0.002)
        wanted = {
            "small.0": -128,
            "flag": True,
            "big": 2**64 - 12,
            "exact": -0.1 * 11,
            "level": -9.5,
            "flat": [0.1, 11],
            "name": 'Zoë <b>"\x1b[31m\n\ufffd',
            "nick": "Z",
            "list": [(11 + i) * -1000 for i in range(20)],
            "steps": [0.25, -1000],
            "tags": ["a", "b"],
            "prices": [[2, 0.5], [60000, 11]],
            "gems": {"hex": "010300000003726564"},
            "route": [[1.5, -2]],
            "gold": 111,
            "diary": "secret",
        }
        self.assertEqual({name: fields[name] for name in wanted}, wanted)

    def test_the_changes_rebuild_the_last_state(self):
        entities = {}
        for line in self.call("--changes").splitlines():
            tick = json.loads(line)
            for entity in tick["spawned"] + tick["changed"]:
                entities.setdefault(entity["id"], {}).update(entity["fields"])
            for entity in tick["despawned"]:
                del entities[entity["id"]]
        last = json.loads(self.call("--json"))["entities"]
        self.assertEqual(entities, {entity["id"]: entity["fields"] for entity in last})

    def test_the_changes_of_one_tick_have_its_calls(self):
        tick = json.loads(self.call("--changes", "--from=16", "--to=16"))
        call = {"call": "Shout", "to": "everyone", "caller": 0, "target": 1}
        self.assertEqual(tick["calls"], [{**call, "message": {"hex": "036865790b"}}])
        self.assertNotIn("name", tick["changed"][0]["fields"])

    def test_a_cut_is_told_and_damage_is_an_error(self):
        whole = RECORDING.read_bytes()
        self.assertIn(b"cut short", self.call(file=self.altered(whole[:3000])))
        flipped = whole[:3000] + bytes([whole[3000] ^ 1]) + whole[3001:]
        self.assertIn(b"damaged in the chunk", self.call(file=self.altered(flipped), code=1))

    def test_misuse_is_explained(self):
        self.assertIn(b"not a Tickwire recording", self.call(file=__file__, code=1))
        self.assertIn(b"its ticks are 0 to 4331", self.call("--json", "--at=4332", code=1))
        self.assertIn(b"goes with --json", self.call("--at=1", code=1))


unittest.main()
