"""The time from a robot's call to publish until its pose is in another host's track: for ROS 2, and for JSON over MQTT.

One run has both robots, at 50 Hz each. The ROS robot is rclpy on Fast DDS, on loopback and a private domain.
python tools/benchmark_ros2.py [jazzy|kilted]
"""

import json
import os
import select
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SECONDS, UNIT = 30, 1e-5
PERIOD = 0.0203  # off the steps' own beat
ROBOTS = ("ros2", "mqtt")


def publish_until_told(publish) -> None:
    """Each pose carries its number in x."""
    times = {}
    while not select.select([sys.stdin], [], [], PERIOD)[0]:
        number = len(times)
        times[number] = time.monotonic()
        publish(number * UNIT)
    print(json.dumps(times))


def ros2_robot() -> None:
    import rclpy
    from nav_msgs.msg import Odometry

    rclpy.init()
    node = rclpy.create_node("robot")
    publisher = node.create_publisher(Odometry, "odom", 10)
    message = Odometry()

    def publish(x: float) -> None:
        message.pose.pose.position.x = x
        publisher.publish(message)

    publish_until_told(publish)
    node.destroy_node()


def mqtt_robot(port: str) -> None:
    import paho.mqtt.client as paho

    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.on_socket_open = lambda _, __, sock: sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.connect("127.0.0.1", int(port), keepalive=600)  # Without a loop, it writes at once.
    publish_until_told(lambda x: client.publish("state", json.dumps({"x": 2 + x, "y": 8, "heading": 0})))


def host(url: str) -> None:
    """`hil host`, noting when each measured pose is first handed to a population."""
    from hil.core.estimation.perception import Perception
    from hil.core.messages import Source
    from hil.ui.commands.host import host as join

    times = [{} for _ in ROBOTS]
    offer = Perception.offer

    def timed_offer(self, item):
        if getattr(item, "source", None) is Source.MEASURED:
            times[item.entry].setdefault(round((item.motion[0, 0] - 2) / UNIT), time.monotonic())
        return offer(self, item)

    Perception.offer = timed_offer
    join("mind", url)
    print(json.dumps(times))


def first_odometry(recording: str) -> int:
    """Odometry counts from the first message that the driver got."""
    import hil
    from hil.hardware.raw_records import recorded_packet
    from hil.ros import cdr

    raws = (each.item.body for each in hil.Recording(recording).packets("log/raw"))
    first = min((raw for raw in raws if raw["topic"].startswith("/odom")), key=lambda raw: raw["at"])
    return round(cdr.decode(cdr.ODOMETRY, recorded_packet(first).data).pose.pose.position.x / UNIT)


def main(release: str = "jazzy") -> None:
    import numpy as np

    from hil.center.locks.ros_domains import private_domain
    from hil.wire.mosquitto import Mosquitto

    with Mosquitto() as managed, private_domain(()) as domain, tempfile.TemporaryDirectory() as folder:
        agents = [{"id": name, "kind": "robot", "at": [2, y]} for name, y in zip(ROBOTS, (2, 8), strict=True)]
        scenario = {"duration": SECONDS, "world": {"bounds": [[0, 0], [10, 10]]}, "agents": agents}
        devices = {
            "ros2": {"driver": "ros2", "domain": domain, "localhost": True, "commanded": False},
            "mqtt": {"driver": "mqtt-robot", "state_topic": "state", "command_topic": "cmd", "commanded": False},
        }
        bench = {"broker": managed.broker.url, "hosts": {"mind": {"agents": ROBOTS}}, "devices": devices}
        Path(folder, "s.yaml").write_text(json.dumps(scenario))
        Path(folder, "b.yaml").write_text(json.dumps(bench))
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("ROS_", "FAST"))}
        environment |= {"ROS_DOMAIN_ID": str(domain), "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
        environment["ROS_LOG_DIR"] = folder

        def start(*command):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            return subprocess.Popen(list(map(str, command)), cwd=folder, env=environment, **pipes)

        rclpy_python = Path(__file__).parents[1] / ".venv" / "ros" / release / "bin" / "python"
        robots = [
            start(rclpy_python, __file__, "ros2_robot"),
            start(sys.executable, __file__, "mqtt_robot", managed.broker.port),
        ]
        mind = start(sys.executable, __file__, "host", managed.broker.url)
        run = start(sys.executable, "-m", "hil", "run", "s.yaml", "--bench", "b.yaml", "--json")
        result = json.load(run.stdout)
        sent = [json.loads(robot.communicate(b"\n")[0]) for robot in robots]
        assert result["verdict"] == "unchecked", result
        arrived = json.loads(mind.communicate()[0].splitlines()[-1])
        firsts = (first_odometry(str(Path(folder, result["recording"]))), 0)
    figures = []
    for name, first, departures, arrivals in zip(ROBOTS, firsts, sent, arrived, strict=True):
        delays = [at - departures[str(int(number) + first)] for number, at in arrivals.items()]
        figures.append(1000 * np.percentile(delays, [50, 99]))
        print(f"{name}: {figures[-1][0]:.2f} ms (p99 {figures[-1][1]:.2f}), over {len(delays):,} poses")
    median, p99 = figures[0] / figures[1]
    print(f"ROS 2 ({release}) against MQTT: {median:.2f} times (p99 {p99:.2f}); the target is 1.5 at most")


if __name__ == "__main__":
    roles = {"host": host, "mqtt_robot": mqtt_robot, "ros2_robot": ros2_robot}
    role, *arguments = sys.argv[1:] or [""]
    roles[role](*arguments) if role in roles else main(*sys.argv[1:])
