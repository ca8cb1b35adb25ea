"""Planning, supervised tasks, tuning and executors."""
