"""HELICS with one process for each agent of a scenario of ours, under `--globaltime`. Prints time grants/s."""

import json
import multiprocessing
import socket
import sys
import time

import helics as h


def federate(agent: dict, scenario: dict, port: int) -> tuple[int, float]:
    period = int(agent["period"].removesuffix("ms")) / 1000
    info = h.helicsCreateFederateInfo()
    h.helicsFederateInfoSetCoreTypeFromString(info, "zmq")
    h.helicsFederateInfoSetCoreInitString(info, f"--federates=1 --broker_address=tcp://127.0.0.1:{port}")
    h.helicsFederateInfoSetTimeProperty(info, h.HELICS_PROPERTY_TIME_PERIOD, period)
    h.helicsFederateInfoSetFlagOption(info, h.HELICS_FLAG_UNINTERRUPTIBLE, True)
    me = h.helicsCreateValueFederate(agent["id"], info)
    own = h.helicsFederateRegisterGlobalPublication(me, agent["id"], h.HELICS_DATA_TYPE_VECTOR, "")
    others = [h.helicsFederateRegisterSubscription(me, each["id"], "") for each in scenario["agents"] if each != agent]
    h.helicsFederateEnterExecutingMode(me)
    (x, y), steps, began = agent["at"], round(scenario["duration"] / period), time.perf_counter()
    for step in range(steps):
        h.helicsPublicationPublishVector(own, [x, y])
        h.helicsFederateRequestTime(me, (step + 1) * period)
        x += 0.01 * period * (sum(h.helicsInputGetVector(other)[0] for other in others) / len(others) - x)
    seconds = time.perf_counter() - began
    h.helicsFederateDisconnect(me)
    return steps, seconds


if __name__ == "__main__":
    scenario = json.load(sys.stdin)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    count = len(scenario["agents"])
    broker = h.helicsCreateBroker("zmq", "", f"-f {count} --globaltime --local_interface=tcp://127.0.0.1 --port={port}")
    with multiprocessing.get_context("spawn").Pool(count) as pool:
        steps, seconds = zip(*pool.starmap(federate, [(a, scenario, port) for a in scenario["agents"]], 1), strict=True)
    h.helicsBrokerDisconnect(broker)
    print(sum(steps) / max(seconds))
