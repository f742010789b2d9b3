import json

import pytest

from hil.run.files.bench import load_bench
from hil.run.locks import locked
from tests.plugin.sessions import ARRIVES, CLEAR, Session, errand, write_files
from tests.support import PROGRAMS, Spy

