"""Puts the notebooks, the book's sources and the committed records into the wheel."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUNDLED = ("_config.yml", "_toc.yml", "notebooks/*.ipynb", "book/**/*", "results/[cg]pu/**/*")
LEFT_OUT = {"_build", "chapters"}


class Bundle(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # a checkout's own files are used
            return
        root = Path(self.root)
        for path in (path for pattern in BUNDLED for path in root.glob(pattern)):
            inner = path.relative_to(root)
            unwanted = any(part in LEFT_OUT or part.startswith(".") for part in inner.parts)
            if path.is_file() and not path.is_symlink() and not unwanted:
                build_data["force_include"][str(path)] = f"rebart/_bundle/{inner.as_posix()}"
