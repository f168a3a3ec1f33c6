"""The `crossbuf` command."""
