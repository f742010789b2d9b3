"""What `hil rerun` prints about a change of estimators."""

from collections.abc import Sequence

from rich.table import Column, Table

from hil.from_recording.estimation_changes import EstimationChange
from hil.ui.console import Console, plain


def show_estimation(changes: Sequence[EstimationChange], console: Console) -> None:
    if not changes:
        return
    numbers = (Column(heading, justify="right", no_wrap=True) for heading in ("mean", "95%", "greatest"))
    title = Column("Estimation error (mm)", overflow="fold")
    table = Table(title, "", "estimator", *numbers, box=None, pad_edge=False, header_style="dim")
    for change in changes:
        of = "itself" if change.is_own_pose else "each other" if change.of == change.by else change.of
        subject = f"{change.by}, of {of}"
        for label, when, errors in ((subject, "recorded", change.before), ("", "now", change.after)):
            figures = (errors.mean, errors.p95, errors.greatest)
            millimetres = ("-" if metres is None else f"{1000 * metres:,.1f}" for metres in figures)
            table.add_row(plain(label), when, errors.estimator, *millimetres)
    console.say("")
    console.print(table)
