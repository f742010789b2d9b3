import importlib
import inspect

import typer

import hil
from hil.ui.cli import app


def surface() -> list[str]:
    """The commands with their options, and the exports with their arguments, one to a line."""
    lines = []
    for name, each in typer.main.get_command(app).commands.items():
        lines += [f"hil {name}", *(f"hil {name} {o}" for p in each.params for o in p.opts if o.startswith("--"))]
    for module in ("hil", "hil.driver", "hil.classic", "hil.services"):
        lines += [f"{module}.{name}" for name in importlib.import_module(module).__all__]
    for name in ("Run", "connect", "rerun", "resume", "sweep"):
        lines += [f"hil.{name}({argument})" for argument in inspect.signature(getattr(hil, name)).parameters]
    return lines
