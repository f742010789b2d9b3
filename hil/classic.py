"""The public parts with which any mind can decide, adapt, coordinate with others, and use a field."""

from hil.models.classic.adapting import Evolution, Tuner, imitate
from hil.models.classic.coordinating.agreement import Blackboard, Consensus, Poll, Voter
from hil.models.classic.coordinating.arbitration import Arbiter, Claimant
from hil.models.classic.coordinating.auction import Auctioneer, Bidder
from hil.models.classic.coordinating.link import Link
from hil.models.classic.coordinating.requests import Answerer, Asker
from hil.models.classic.coordinating.team import Team
from hil.models.classic.deciding import Belief, QLearner, Rule, best_response, follow_rules, replicate
from hil.models.classic.field import deposit, sense

__all__ = [
    "Answerer",
    "Arbiter",
    "Asker",
    "Auctioneer",
    "Belief",
    "Bidder",
    "Blackboard",
    "Claimant",
    "Consensus",
    "Evolution",
    "Link",
    "Poll",
    "QLearner",
    "Rule",
    "Team",
    "Tuner",
    "Voter",
    "best_response",
    "deposit",
    "follow_rules",
    "imitate",
    "replicate",
    "sense",
]
