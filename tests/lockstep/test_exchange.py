"""The numbered exchange, in simulated time."""

import pytest

from hil.core.errors import ProgramFailed
from hil.hardware.driver import Packet
from hil.host.exchange import Exchange
from hil.wire.host_protocol import ProgramTimeouts


def exchange():
    return Exchange("it", lambda packet: int(packet.data), ProgramTimeouts(first_answer=60, answer=3))


def seconds_for_five_steps(work, starts_at=1.0, answer=lambda step: step):
    """The program hears nothing before it starts, and then takes `work` seconds for each copy of a step."""
    under_test, now, busy_until, answers = exchange(), 0.0, 0.0, []
    for step in range(5):
        packets = [Packet(b"%d" % step)]
        under_test.add_step(step, packets, now)
        while True:
            if packets and now >= starts_at:
                busy_until = max(busy_until, now) + work
                answers.append((busy_until, Packet(b"%d" % answer(step))))
            now += 0.01
            if answers and answers[0][0] <= now and under_test.is_new_answer(answers.pop(0)[1], now):
                break
            packets = under_test.packets_to_repeat(now)
    return now


@pytest.mark.parametrize("work", [0.001, 0.3, 0.7, 1.6, 2.9])
def test_repeats_that_pile_up_do_not_count_against_a_slow_program(work):
    assert seconds_for_five_steps(work) < 1.5 + 20 * work


def test_a_program_that_is_too_slow_or_always_gives_one_number_is_overdue():
    with pytest.raises(ProgramFailed, match="it did not answer step 1 within 3 s"):
        seconds_for_five_steps(3.1)
    with pytest.raises(ProgramFailed, match="step 1 within 3 s: its last answer had the step 0"):
        seconds_for_five_steps(0.001, answer=lambda step: 0)


def test_a_run_that_does_not_wait_counts_its_own_time_too():
    under_test = exchange()
    under_test.add_step(0, [], now=0.0, t=10.0)
    under_test.refuse_lag(12.9, 3)
    with pytest.raises(ProgramFailed, match="step 0 within 3 s of the run"):
        under_test.refuse_lag(13.1, 3)
