"""The errors that users can cause and mend. Each message is one line that names the cause."""


class InputError(ValueError):
    """A file, array or option that torchtrack cannot use."""


class NetworksUnavailableError(RuntimeError):
    """The face networks are not in the cache folder and could not be fetched."""
