"""Removing a known blur."""
