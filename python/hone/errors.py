class Error(RuntimeError):
    """Hone failed, as when the disk is full or the tracker is lost."""


class InputError(Error, ValueError):
    """A file, a tensor or an option is at fault. The message gives the cause."""
