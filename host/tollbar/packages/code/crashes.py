"""The fault of a package that raised while it was imported."""

import os
import traceback
from pathlib import Path

from tollbar.packages.package import Fault, printable


def crash_on_import(root: Path, module: str, error: BaseException) -> Fault:
    """Points at the last line of the package's own code that ran."""
    file, line = str(root), None
    for frame, number in traceback.walk_tb(error.__traceback__):
        source = frame.f_code.co_filename
        if not source.startswith("<") and Path(os.path.realpath(source)).is_relative_to(root):
            file, line = source, number
    if isinstance(error, SyntaxError) and error.filename:
        file, line = error.filename, error.lineno
    said = [text for text in traceback.format_exception_only(error) if not text.startswith(" ")]
    summary = printable(" ".join("".join(said).split())[:500].rstrip("."))
    if isinstance(error, ModuleNotFoundError):
        fix = f"install what provides {error.name!r}, and list it in the package's dependencies"
    elif isinstance(error, SystemExit):
        fix = "do not exit or parse arguments on import"
    else:
        fix = "correct that, or move work that can fail into the package's lifespan"
    cause = f"importing {module} raised {summary}"
    return Fault(file=printable(file), line=line, cause=cause, fix=fix)
