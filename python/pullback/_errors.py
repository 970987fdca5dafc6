"""The errors that the package raises."""


class PullbackError(Exception):
    """The base of every error of Pullback. It names the cause, and `help` gives the remedy."""

    def __init__(self, message: str, help: str | None = None) -> None:
        Exception.__init__(self, message, help)
        self.message, self.help = message, help

    def __str__(self) -> str:
        return f"{self.message}\nhelp: {self.help}" if self.help else self.message


class InputError(PullbackError, ValueError):
    """An argument, a formula or the contents of a file make no sense."""


class UnknownNameError(PullbackError, KeyError):
    """There is no layer, field or manifold of that name."""


class FileError(PullbackError, OSError):
    """A file could not be read or written."""


class TooLargeError(PullbackError, MemoryError):
    """A job is past a stated limit, or past the memory of this machine."""


class MissingPackageError(PullbackError, ImportError):
    """A feature needs a package that is not installed."""

    @classmethod
    def of(cls, extra: str) -> "MissingPackageError":
        """The error for one of the package's extras."""
        return cls(f"this needs the {extra} extra", f"pip install 'pullback[{extra}]'")
