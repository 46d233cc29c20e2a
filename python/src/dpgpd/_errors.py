"""The errors that the package raises."""


class Error(Exception):
    """dpgpd could not do what was asked."""


class InputError(Error, ValueError):
    """A problem, a setting or a file was refused."""


class TraceError(Error, TypeError):
    """A function did something to a traced value that no formula can stand for."""
