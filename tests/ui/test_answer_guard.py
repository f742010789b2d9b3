import pytest

from hil.ui import answer_guard


@pytest.fixture
def clock(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(answer_guard.time, "monotonic", lambda: now[0])
    return now


def test_a_double_press_is_one_answer(clock):
    guard = answer_guard.AnswerGuard()
    guard.show(["order"])
    assert [guard.accept(), guard.accept()] == [True, False]
    clock[0] += 1
    assert guard.accept()


@pytest.mark.parametrize(("after", "counts"), [(["cancel"], False), (["board", "open gate"], True)])
def test_a_late_press_does_not_land_on_a_prompt_that_took_the_place_of_another(clock, after, counts):
    guard = answer_guard.AnswerGuard()
    guard.show(["board"])
    guard.show(after)
    assert guard.accept() == counts
