"""Tables: the catalog, readers and splits."""
