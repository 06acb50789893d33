"""How settings override each other: a file those that it extends, and a run its profile's."""

import tomllib
from pathlib import Path
from typing import Any

Table = dict[str, Any]
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
# A revision belongs to one backbone, and a budget of documents would overrule the epochs.
CANCELS = {"backbone": "revision", "epochs": "documents"}


def overridden(settings: Table, *changes: Table) -> Table:
    """`settings` with each of `changes` in turn, and without the settings that those cancel."""
    for change in changes:
        cancelled = {CANCELS.get(key) for key in change}
        settings = {key: value for key, value in settings.items() if key not in cancelled} | change
    return settings


def read_table(path: Path) -> Table:
    """The file's keys, over those of the profile that it extends. Tables are merged by key."""
    table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    if "extends" not in table:
        return table
    if table["extends"] not in BUILT_IN:
        raise ValueError(f"`extends` must be one of {', '.join(BUILT_IN)}")
    base, recipe = read_table(BUILT_IN[table["extends"]]), table.get("recipe", {})
    for entry in base["corpora"].values():  # an inherited length in the other unit must give way
        if "epochs" in recipe:
            entry.pop("documents", None)
        if "documents" in recipe:
            entry.setdefault("documents", recipe["documents"])
    return dict(_merged(base, table))


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return overridden(base, {key: _merged(base.get(key), value) for key, value in changes.items()})
