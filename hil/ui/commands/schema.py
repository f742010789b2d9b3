import json
from typing import Annotated, Literal

from typer import Argument


def schema(file: Annotated[Literal["scenario", "bench"], Argument(metavar="scenario|bench")]) -> None:
    """Print the JSON Schema of scenario or bench files, for completion in an editor."""
    from hil.config.schemas import bench_schema, scenario_schema

    print(json.dumps(scenario_schema() if file == "scenario" else bench_schema(), indent=1))
