"""Kinds that enter even on top of another body, so that a test can put several at one point."""

from hil.models.classic import epidemic, particles


class Particles(particles.Particles):
    waits_for_room = False


class Walkers(epidemic.Walkers):
    waits_for_room = False
