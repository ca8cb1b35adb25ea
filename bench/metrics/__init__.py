"""Fidelity, privacy and utility scores."""
