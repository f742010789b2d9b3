"""The end of a managed broker."""

import pytest

from hil.wire import mosquitto
from tests.support import descendants

# Mosquitto does this if the signal comes between its line "running" and its main loop.
LOSES_A_SIGNAL = """#!/bin/sh
trap 'trap exit TERM' TERM
echo 'mosquitto running'
for _ in $(seq 600); do sleep 0.05; done
touch outlived
"""


@pytest.mark.parametrize("loses_a_signal", [False, True])
def test_a_broker_that_has_only_just_started_is_ended(loses_a_signal, write, monkeypatch, tmp_path):
    if loses_a_signal:
        program = write("mosquitto", LOSES_A_SIGNAL)
        program.chmod(0o755)
        monkeypatch.setattr(mosquitto, "find_program", lambda: str(program))
    with mosquitto.Mosquitto():
        assert descendants()
    assert not descendants()
    assert not (tmp_path / "outlived").exists()
