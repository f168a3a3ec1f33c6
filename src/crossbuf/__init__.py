"""Share buffers and images between compute and graphics APIs."""


class FallbackWarning(UserWarning):
    """Data is staged through the host."""
