"""How well models trained on synthetic rows predict real ones."""
