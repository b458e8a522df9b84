"""What Saddlery raises and warns of. The command line prints these without a traceback."""


class SaddleryError(Exception):
    """Base of every error that Saddlery raises on purpose."""


class InputError(SaddleryError, ValueError):
    """A problem, a setting or a file is not valid."""


class TooLargeError(InputError, MemoryError):
    """The job would not fit in memory."""


class BackendUnavailableError(SaddleryError, RuntimeError):
    """A backend is installed but cannot run on this machine."""


class DeviceError(BackendUnavailableError):
    """A backend's device or compiler has failed. A run that `auto` placed there moves to the next backend."""


class ConvergenceWarning(UserWarning):
    """A run stopped before its gap reached the tolerance."""
