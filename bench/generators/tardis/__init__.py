"""TARDIS: refine a frozen generator while it samples (Stage II) and afterwards (Stage III)."""
