"""What the APIs with streams and device pointers have in common. Each supplies a `Driver` and its quirks."""
