"""pytest as a user runs it: in a process and a folder of its own, read through its JUnit file."""

import subprocess
import sys
from xml.etree import ElementTree

from tests.support import room, write_yaml

PYTEST = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-ra"]
ROVER = {"id": "rover", "kind": "robot", "at": [1, 1], "goal": [1.5, 1]}
ARRIVES = {"reaches": {"agent": "rover", "point": [1.5, 1], "tolerance": 0.1}}
CLEAR = {"clearance": {"agent": "rover", "at_least": 0.1}}
TOO_CLOSE = {"clearance": {"agent": "rover", "at_least": 1}}


def errand(*checks, duration="3s", **rover):
    return room(ROVER | rover, duration=duration, checks=checks)


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            (folder / name).write_bytes(content)
        else:
            write_yaml(folder / name, content)
    return folder


class Session:
    def __init__(self, folder, *arguments):
        self.folder, xml = folder, folder / "junit.xml"
        process = subprocess.run([*PYTEST, f"--junitxml={xml}", *arguments], cwd=folder, capture_output=True, text=True)
        self.status, self.output = process.returncode, process.stdout + process.stderr
        cases = ElementTree.parse(xml).iter("testcase") if xml.exists() else ()
        self.cases = {case.get("name"): case for case in cases}

    def outcome(self, name):
        """passed, failure, error or skipped; and the text that goes with it."""
        findings = [child for child in self.cases[name] if child.tag != "properties"]
        assert len(findings) <= 1
        return (findings[0].tag, findings[0].text) if findings else ("passed", "")

    def properties(self, name, key):
        return [each.get("value") for each in self.cases[name].iter("property") if each.get("name") == key]
