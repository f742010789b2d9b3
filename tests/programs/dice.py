"""Minds and a check for the tests of sweeps."""

import os
import signal
import time
from pathlib import Path

import hil


class Dice(hil.Agent):
    """Its `score` is `gain` plus up to `noise` at random. Each run leaves a line in `log`."""

    gain: float = 0.0
    noise: float = 1.0
    sides: int = 6
    trouble: str = "none"
    log: str = ""
    gate: str = ""
    """While this file exists, a run with a gain of 2 waits."""

    def step(self, state, me):
        from pips import score

        if me.t:
            return
        if self.log:
            with Path(self.log).open("a") as log:
                print(self.gain, os.getpid(), os.getppid(), __file__, file=log)
        while self.trouble == "sticks" or (self.gain == 2 and self.gate and Path(self.gate).exists()):
            time.sleep(0.01)
        if self.trouble == "raises":
            raise ValueError("no dice")
        if self.trouble == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        me.measure("score", score(self.gain, self.noise * me.random()))
        if self.gain > 1:
            me.measure("bonus", 1)
        me.move(me.random(), 0)


class Dawdler(hil.Quantity):
    """It holds up the center itself, which therefore cannot end the run."""

    hangs: bool = False

    def value(self, scene, agent):
        time.sleep(3600 * self.hangs)
        return True
