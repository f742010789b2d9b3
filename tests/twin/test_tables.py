"""Tables of commands and poses, as people save them, and `hil fit` on them."""

import json
import math

import numpy as np
import pytest
from ruamel.yaml import YAML

from hil.core.errors import InputError
from hil.core.tables import LARGEST_FILE
from hil.twin.log_tables import read_tables
from hil.ui.cli import execute
from tests.twin.logs import PLAIN, flat, log_of

COMMANDS = "t,v,w\n0.5,0.25,-1\n1.5,0,0.5\n"
POSES = "t,x,y,heading\n0.5,1.5,-2,3\n1.5,2.5,-2,0\n"


@pytest.fixture
def read(tmp_path):
    def read(commands=COMMANDS, poses=POSES):
        for name, text in (("c.csv", commands), ("p.csv", poses)):
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_tables(tmp_path / "c.csv", tmp_path / "p.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        POSES,
        "\ufeff" + POSES.replace("\n", "\r\n"),
        POSES.encode("utf-16"),
        POSES.replace(",", ";").replace(".", ","),
        POSES.replace(",", "\t"),
        POSES.replace(",", "   "),
        "Run 4 of the rover\n\n" + POSES + "# the end\n,,,\n",
        POSES.replace("heading", "Theta"),
        "yaw,x_error,y,x,Time\n3,9,-2,1.5,0.5\n0,9,-2,2.5,1.5\n",
        f"time_ms,x [mm],y (cm),yaw_deg\n500,1500,-200,{math.degrees(3)}\n1500,2500,-200,0\n",
        "t,x,y,heading\ns,cm,m,rad\n0.5,150,-2,3\n1.5,250,-2,0\n",
        "0.5 1.5 -2 3\n1.5 2.5 -2 0\n",
        "0,5;1,5;-2;3\n1,5;2,5;-2;0\n",
        "# Time [s]    x [cm]    y [m]    orientation [rad] \n0.5 \t 150 \t -2 \t 3 \n1.5 \t 250 \t -2 \t 0 \n",
        POSES + "2.0,NaN,NaN,NaN\n2.5,,,\n",
    ],
)
def test_forms_of_the_poses(read, text):
    assert read(poses=text).poses == pytest.approx(np.array([[0.5, 1.5, -2, 3], [1.5, 2.5, -2, 0]]))


@pytest.mark.parametrize(
    "text",
    [
        "stamp,linear.x,angular.z\n0.5,0.25,-1\n1.5,0,0.5\n",
        "t,v_cmd,speed,cmd_w\n0.5,0.25,9,-1\n1.5,0,9,0.5\n",
        f"t/s,v_mm_s,w [°/s]\n0.5,250,{math.degrees(-1)}\n1.5,0,{math.degrees(0.5)}\n",
        "# Time [s]    forward velocity [cm/s]    angular velocity[rad/s]\n0.5 25 -1\n1.5 0 0.5\n",
        "t v x y w\n0.5 0.25 7 7 -1\n1.5 0 7 7 0.5\n",
        "0.5,0.25,-1\n1.5,0,0.5\n",
    ],
)
def test_forms_of_the_commands(read, text):
    assert read(commands=text).commands == pytest.approx(np.array([[0.5, 0.25, -1], [1.5, 0, 0.5]]))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"commands": POSES, "poses": COMMANDS}, "c.csv was given as --commands.*swapped"),
        ({"commands": "0.5 1.5 -2 3\n"}, "swapped"),
        ({"commands": COMMANDS.replace("w", "steering")}, "c.csv has no column for w"),
        ({"commands": COMMANDS.replace("t,v,w", "a,b,c")}, "no header that names its columns"),
        ({"commands": ""}, "no header"),
        ({"commands": "t,v,w\n"}, "no rows"),
        ({"commands": COMMANDS.replace("v", "v [mph]")}, "gives v in 'mph'"),
        ({"poses": POSES.replace("2.5", "2,5")}, "p.csv:3: this row has more values"),
        ({"poses": POSES.replace("2.5", "far")}, "p.csv:3: x is 'far'"),
        ({"poses": POSES.replace("2.5", "")}, "p.csv:3: there is no value for x"),
        ({"poses": "t,x,y,yaw,theta\n1,2,3,4,5\n"}, "'yaw' and 'theta' could both be heading"),
        ({"poses": POSES + '"3,4\n'}, "stray quotation mark"),
        ({"poses": b"\x89MCAP0\r\n"}, "is an MCAP file .* not a table of text"),
        ({"poses": bytes(LARGEST_FILE + 1)}, "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_table_is_refused_with_the_cause(read, files, cause):
    with pytest.raises(InputError, match=cause):
        read(**files)


def saved(log):
    np.savetxt("c.csv", log.commands, delimiter=",", header="t,v,w", comments="")
    np.savetxt("p.csv", log.poses, delimiter=",", header="t,x,y,heading", comments="")
    return ["fit", "--commands", "c.csv", "--poses", "p.csv"]


def test_the_command_prints_dynamics_that_can_be_pasted(capsys):
    arguments = saved(log_of())
    assert execute([*arguments, "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert flat(printed["dynamics"]) == pytest.approx(flat(PLAIN), abs=0.015)
    assert flat(printed["uncertainty"]).keys() == flat(PLAIN).keys()
    assert execute(arguments) == 0
    assert YAML(typ="safe").load(capsys.readouterr().out.splitlines()[0]) == {"dynamics": printed["dynamics"]}


def test_a_poor_fit_is_printed_and_called_poor(capsys):
    assert execute(saved(log_of(wander=0.5, seconds=30))) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("dynamics: {")
    assert "POOR    The fit of the speed is poor" in printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "either a recording"),
        ("--commands c.csv", "either a recording"),
        ("run.mcap --commands c.csv --poses p.csv", "either a recording"),
        ("--commands c.csv --poses p.csv --agent rover", "--agent is for a recording"),
        ("--commands c.csv --poses p.csv --from soon", "--from"),
        ("--commands c.csv --poses p.csv", "cannot read c.csv"),
    ],
)
def test_bad_arguments(arguments, cause, capsys):
    assert execute(["fit", *arguments.split()]) == 2
    assert cause in capsys.readouterr().err
