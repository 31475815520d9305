"""Failures that users can act on. Each message is one line that names the cause."""


class DeblurError(Exception):
    """An input could not be processed."""

    exit_code = 1

    def __init__(self, *args: object, **facts: float) -> None:
        """`facts` are what was measured all the same."""
        super().__init__(*args)
        self.facts = facts


class SettingsError(DeblurError):
    """A setting or an option is wrong."""

    exit_code = 2


class NoCredibleKernelError(DeblurError):
    """The picture is blurred, but no estimate of the blur is expected to improve it."""

    exit_code = 4
