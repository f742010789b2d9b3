"""Parcel delivery, buses and a hand-over. These are minds like a user's own, and know each other only by messages."""
