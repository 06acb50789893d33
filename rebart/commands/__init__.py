"""The commands that have logic of their own. `rebart.cli` defines their arguments."""
