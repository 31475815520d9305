"""Rescue blurred photographs on an ordinary CPU."""
