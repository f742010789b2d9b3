"""The first message of every recording: what was run, and with what."""

from typing import Any

from pydantic import BaseModel, SerializerFunctionWrapHandler, field_serializer, field_validator

from hil.core.scenario import Scenario
from hil.record.class_names import class_path, stored_name, with_models_renamed
from hil.wire.host_protocol import Clock

FORMAT = 2
PROFILE = "hil"
HEADER_TOPIC, RESULT_TOPIC = "run/header", "run/result"
CLIP_TOPIC = "run/clip"


class RecordedSource(BaseModel):
    """The scenario before it was resolved. Paths in a header are relative to the recording's folder."""

    path: str
    text: str
    """The scenario's data as JSON, with the assignments applied."""
    assignments: tuple[str, ...]


class Resumed(BaseModel):
    recording: str
    at_ns: int


class Clip(BaseModel):
    """The span of a run that a recording holds, if it was cut from a longer one."""

    start_ns: int
    end_ns: int
    format: int
    """That of the recording which the run itself made."""


class Header(BaseModel):
    format: int = FORMAT
    run: str
    started: str
    clock: Clock
    scenario: Scenario
    written: RecordedSource
    resumed: Resumed | None = None
    clip: Clip | None = None
    bench: dict[str, Any] | None
    bench_path: str | None = None
    devices: dict[str, list[dict[str, Any]]]
    """The settings of the devices by agent, with every default filled in."""
    fake: bool
    has_exact_journal: bool = False
    """Whether the journal's calls give exactly the bytes that were written. In format 1, some calls are missing."""
    versions: dict[str, str]
    """The versions of the software, and the class of CPU. Digests are promised to match only if these are the same."""

    @field_validator("scenario")
    @classmethod
    def _with_class_paths(cls, scenario: Scenario) -> Scenario:
        return with_models_renamed(scenario, class_path)

    @field_serializer("scenario", mode="wrap")
    def _with_stored_names(self, scenario: Scenario, serialise: SerializerFunctionWrapHandler) -> Any:
        return serialise(with_models_renamed(scenario, stored_name))

    @property
    def run_format(self) -> int:
        """The format of the release that made the run."""
        return self.format if self.clip is None else self.clip.format

    @property
    def outside(self) -> tuple[str, ...]:
        """The back ends for which outside programs spoke."""
        return tuple((self.bench or {}).get("outside", ()))

    @property
    def lockstep_inputs(self) -> tuple[str, ...]:
        """The entries whose devices or outside programs ran in lockstep."""
        return (*self.devices, *self.outside) if self.clock == "lockstep" else ()

    @property
    def start_ns(self) -> int:
        """The time of the first steps that this run computed. It is 0 unless the run was resumed, or is a clip."""
        if self.clip is not None:
            return self.clip.start_ns
        return 0 if self.resumed is None else self.resumed.at_ns
