"""Parcel delivery, buses and a hand-over. These minds use the same interface as a user's, and share only messages."""
