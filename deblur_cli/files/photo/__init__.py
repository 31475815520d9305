"""Photographs and their metadata."""
