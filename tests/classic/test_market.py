import numpy as np
import pytest

from hil import InputError

EXCHANGE = {"id": "bourse", "kind": "exchange", "price": 20, "adjustment": 0.05}


def traders(name, **keys):
    return {"id": name, "kind": "trader", "count": 2, "exchange": "bourse", "period": 0.5, **keys}


LINEAR = traders("buyers", value=14, money=1e5, shares=1e4), traders("sellers", value=6, slope=3, shares=1e4)


def test_linear_curves_reach_their_equilibrium(simulate):
    run = simulate(EXCHANGE, *LINEAR, duration=40)
    assert run.measure("price")[:2] == pytest.approx([20, 20 + 0.05 * 2 * ((14 - 20) + 3 * (6 - 20))])
    assert (run.measure("price")[-1], run.measure("volume")[-1]) == pytest.approx((8, 12))
    assert not run.scenario.warnings


def test_too_quick_an_adjustment_swings_ever_wider_and_is_warned_of(simulate):
    run = simulate(EXCHANGE | {"price": 8.1, "adjustment": 0.27}, *LINEAR, duration=10)
    assert (np.diff(np.abs(run.measure("price") - 8)) > 0).all()
    assert "`adjustment`, explicit Euler steps must be under 0.926 s" in run.scenario.warnings[0]


def test_money_and_shares_are_conserved_and_nobody_goes_into_debt(simulate):
    poor = {"money": 50, "shares": 5}
    crowd = [
        traders("buyers", value=14, **poor),
        traders("sellers", value=6, **poor),
        traders("chasers", strategy="trend", slope=20, **poor),
        traders("gamblers", strategy="noise", slope=10, **poor),
    ]
    run = simulate(EXCHANGE, *crowd, duration=60)
    assert run.measure("money") == pytest.approx(400, abs=1e-7)
    assert run.measure("shares") == pytest.approx(40, abs=1e-7)
    gains = np.array([account for _, _, quote in run.said("quote") for account in quote["accounts"].values()])
    assert gains.min(axis=0) == pytest.approx([-5, -50])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"value": 1, "exchange": "borse"}, "Did you mean 'bourse'"),
        ({"value": 1, "period": 1}, "must be under 1 s"),
        ({}, "needs a `value`"),
    ],
)
def test_mistakes(simulate, keys, message):
    with pytest.raises(InputError, match=message):
        simulate(EXCHANGE, traders("buyers", **keys))
