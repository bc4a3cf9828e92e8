"""The two errors that reach users as a message and an exit status."""


class InputError(ValueError):
    """Bad usage or input (exit status 2). The message names the cause and the place."""


class ToolError(RuntimeError):
    """spvcheck or its tools could not do the job (exit status 3). The message says what to do about it."""
