"""Failures that users can act on. Each message is one line that names the cause."""


class DeblurError(Exception):
    """An input could not be processed."""

    exit_code = 1


class SettingsError(DeblurError):
    """A setting or an option is wrong."""

    exit_code = 2


class NoCredibleKernelError(DeblurError):
    """The picture is blurred, but no estimate of the blur passed the checks."""

    exit_code = 4
