"""The public objects and functions, where every request is validated."""
