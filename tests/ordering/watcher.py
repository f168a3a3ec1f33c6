"""Holds crossbuf's driver calls to a specification's rules, where the drivers here forgive a breach."""

from abc import ABC, abstractmethod


class Watcher(ABC):
    """One API's rules. The application's work is only declared, so that it is never done too soon."""

    # That of the calls which it sees.
    prefix: str

    def __init__(self) -> None:
        self.breaches: list[str] = []

    def require(self, kept: object, breach: str) -> None:
        if not kept:
            self.breaches.append(breach)

    @abstractmethod
    def see(self, call: str, arguments: tuple, result: object) -> None:
        """crossbuf has made `call`, which is named without its prefix."""

    @abstractmethod
    def use(self, party, native) -> None:
        """The application starts work of any kind that reads and writes `native`."""

    @abstractmethod
    def give_away(self, party, native, route) -> None:
        """Another party now addresses the very memory of `native`."""

    def read_on_host(self, party) -> None:  # noqa: B027
        """`read` has returned a NumPy array."""

    @abstractmethod
    def free(self, party) -> None:
        """What the party used has been freed."""
