import itertools
import textwrap

import pytest

_modules = itertools.count()


@pytest.fixture
def mind(write):
    """mind(source) saves a mind whose step has this body, and returns its `module:Class`."""

    def save(source):
        module = f"carrier_{next(_modules)}"
        header = "import hil\nclass Mind(hil.Agent):\n    def step(self, state, me):\n"
        write(f"{module}.py", header + textwrap.indent(textwrap.dedent(source).strip("\n"), 8 * " "))
        return f"{module}:Mind"

    return save
