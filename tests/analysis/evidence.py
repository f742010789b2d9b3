"""Frames and messages written out by hand, and a judge to give them to."""

import dataclasses

import numpy as np

from hil.analysis.judge import Judge
from hil.analysis.verdict import Statistics, decide
from hil.config.scenario import load_scenario
from hil.core.messages import COLUMNS, VX, VY, Frame, Message, Source, to_json
from hil.core.time import to_ns
from hil.core.user_code.project import Project
from hil.wire.topics import stream_for


def at(t, agent, x, y, source=Source.SIMULATED, *, z=0, v=(0, 0), entry=None):
    motion = np.zeros((1, COLUMNS))
    motion[0, [0, 1, 2, VX, VY]] = x, y, z, *v
    return Frame(agent if entry is None else entry, 0, to_ns(t), to_ns(1), np.array([agent]), motion, source=source)


def walk(agent, start, v, seconds, step=0.5):
    return [at(t, agent, *np.add(start, np.multiply(v, t)), v=v) for t in np.arange(0, seconds + step / 2, step)]


def leaves(t, agent):
    return Frame(agent, 0, to_ns(t), to_ns(1), np.empty(0, np.int64), np.empty((0, COLUMNS)), gone=np.array([agent]))


def said(t, sender, subject, body):
    return Message(subject, sender, to_ns(t), 0, to_json(body), latched=True)


def judged(path, items, real=None, findings=()):
    """A judge that has seen the items, with its first `outcome` and the `result`. Records come from `host`."""
    scenario = load_scenario(path)
    entries = tuple(dataclasses.replace(entry, real=entry.id == real) for entry in scenario.entries)
    scenario = dataclasses.replace(scenario, entries=entries)
    with Project(path.parent):
        judge = Judge(scenario)
    for item in sorted(items, key=lambda item: item.stamp_ns):
        is_a_record = getattr(item, "sender", None) == "host"
        judge.add(f"log/{item.subject}" if is_a_record else stream_for(item, scenario), item)
    judgement = judge.finish(max([item.stamp_ns for item in items], default=0))
    judge.outcome = next(iter(judgement.outcomes.values()), None)
    judge.result = decide(scenario, judgement, findings, Statistics())
    judge.problems = " ".join(judge.result.problems)
    return judge
