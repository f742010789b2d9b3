"""Recordings that are written by hand, and the command line without the cost of a process."""

import contextlib
import io
import subprocess

from hil import Recording
from hil.analysis.judge import Judgement
from hil.analysis.verdict import Statistics, decide
from hil.core.messages import Message, to_json
from hil.core.scene import SceneBuilder
from hil.core.time import to_ns
from hil.record.writer import Recorder
from hil.ui import cli
from hil.wire import codec
from hil.wire.topics import is_log, stream_for


def command(*arguments):
    """As `tests.support.hil`. An exception that would have been a traceback is raised."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = cli.execute(list(map(str, arguments)))
    return subprocess.CompletedProcess(arguments, status, out.getvalue(), err.getvalue())


def said(t, sender, subject, body, **options):
    return Message(subject, sender, to_ns(t), 0, to_json(body), **options)


def record(path, header, items):
    """A message whose subject begins with `log/` becomes a log record."""
    scene_builder = SceneBuilder(header.scenario)
    recorder = Recorder(path, header, scene_builder)
    for place, item in enumerate(items):
        is_message = isinstance(item, Message)
        stream = item.subject if is_message and item.subject.startswith("log/") else stream_for(item, header.scenario)
        encode = codec.encode_message if is_message else codec.encode_frame
        recorder.write(stream, encode(item, codec.Origin(1, place)), item)
        if not is_log(stream):
            scene_builder.add(item)
    judgement = Judgement(header.scenario.duration_ns, {})
    result = decide(header.scenario, judgement, [], Statistics(recording=str(path)))
    recorder.finish(result.to_json().encode())
    return Recording(path)
