"""The generator contract, its registry and the built-in methods."""
