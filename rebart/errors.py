"""The error that users see."""

import errno

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # a full disk, a quota, a limit on file size


class UserError(Exception):
    """Something that the user can put right: one line with the cause, the place and the remedy."""

    def _render_traceback_(self) -> list[str]:
        """IPython, and so papermill, shows this in place of a traceback."""
        return [f"{type(self).__name__}: {self}"]


def summarize(error: BaseException) -> str:
    """A library's error, cut down to fit inside a one-line message."""
    from pydantic import ValidationError  # not at the top: `import rebart` stays quick

    if isinstance(error, ValidationError):
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        unknown = first["type"] == "unexpected_keyword_argument"
        cause = "unknown name" if unknown else first["msg"]
        return f"{place}: {cause}" if place else cause
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")


def explain_os_error(error: OSError) -> str:
    cause = error.strerror or str(error)
    if error.errno in NO_ROOM:
        place = error.filename or "the output or a temporary file"
        return f"Cannot write {place} ({cause}): make room, and run it again."
    return f"{error.filename}: {cause}. Check the path." if error.filename else f"{cause}."
