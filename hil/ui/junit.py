"""A run's result as JUnit XML, with one test case for each check."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from hil.analysis.explanation import explain_accounts, explain_check, explain_problems, run_details
from hil.analysis.result import Result
from hil.core.errors import HilError, InputError
from hil.core.text import printable
from hil.ui.outputs import JUNIT, check_output


class JUnitFile:
    """Used as a context manager, this writes any `HilError` that keeps the run from having a result."""

    def __init__(self, path: Path, scenario: Path) -> None:
        """Raises `InputError` now, before the run, if the path cannot be written or must not be overwritten."""
        self._path = path
        self._scenario = scenario
        check_output(path, JUNIT)
        # If the run is killed, the file must not still show that an earlier run passed.
        self._write_error(HilError("the run did not end in order."))

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, HilError):
            self._write_error(error)

    def write(self, result: Result) -> None:
        suite = Element("testsuite", name=printable(result.scenario), time=f"{result.wall_seconds:.3f}")
        properties = SubElement(suite, "properties")
        for name in ("verdict", "judged_seconds", "seed", "digest", "recording"):
            if (value := getattr(result, name)) is not None:
                SubElement(properties, "property", name=name, value=printable(str(value)))
        for name, texts in (("problem", result.problems), ("note", result.notes)):
            for text in texts:
                SubElement(properties, "property", name=name, value=printable(text))
        case_seconds = result.wall_seconds / max(len(result.checks), 1)  # CI servers add up the times of the cases.
        details = [*explain_accounts(result), *run_details(result)]
        for check in result.checks or [None]:
            case = _add_case(suite, check.name if check else "run", case_seconds)
            if result.verdict == "invalid":
                _add_outcome(case, "error", "invalid", [*explain_problems(result), *details])
            elif check is None:
                _add_outcome(case, "skipped", "unchecked", run_details(result))
            elif not check.passed:
                _add_outcome(case, "failure", "check", [*explain_check(check), *details])
            else:
                lines = [*explain_check(check), *run_details(result)]
                SubElement(case, "system-out").text = "\n".join(map(printable, lines))
        self._save(suite)

    def _write_error(self, error: HilError) -> None:
        suite = Element("testsuite", name=printable(self._scenario.stem), time="0.000")
        kind = "input" if isinstance(error, InputError) else "invalid"
        _add_outcome(_add_case(suite, "run", 0.0), "error", kind, str(error).split("\n"))
        self._save(suite)

    def _save(self, suite: Element) -> None:
        counts = {
            "tests": "testcase",
            "failures": "testcase/failure",
            "errors": "testcase/error",
            "skipped": "testcase/skipped",
        }
        suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
        root = Element("testsuites")
        root.append(suite)
        indent(root)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            ElementTree(root).write(self._path, encoding="utf-8", xml_declaration=True)
        except OSError as error:
            raise InputError(f"cannot write {self._path}: {error.strerror}. Choose another --junit.") from None


def _add_case(suite: Element, name: str, seconds: float) -> Element:
    return SubElement(suite, "testcase", classname=suite.attrib["name"], name=printable(name), time=f"{seconds:.3f}")


def _add_outcome(case: Element, tag: str, kind: str, lines: list[str]) -> None:
    SubElement(case, tag, type=kind, message=printable(lines[0])).text = "\n".join(map(printable, lines))
