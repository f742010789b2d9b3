"""Robots and vehicles: a route, a course that avoids others, a command, and a body that follows it."""

from hil.models.robot.mind import Robots
from hil.models.robot.settings import RobotSettings

__all__ = ["RobotSettings", "Robots"]
