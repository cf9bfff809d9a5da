class Error(Exception):
    """A failure of prof's. The message names the cause."""

    __module__ = "prof"


class TraceWarning(UserWarning):
    """What the command prints beside a report, such as that events were lost."""

    __module__ = "prof"
