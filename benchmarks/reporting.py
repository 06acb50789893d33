"""The benchmarks print Markdown, which the manual includes as it is."""

from rebart.experiments.provenance import current_provenance
from rebart.runtime.hardware import Hardware, choose_hardware
from rebart.runtime.options import RunOptions

CPU = choose_hardware(RunOptions(device="cpu"))


def markdown_table(rows: list[dict[str, str]]) -> str:
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def measured_on(hardware: Hardware, *libraries: str) -> str:
    found = current_provenance(hardware.describe())
    commit, dirty, _ = (found.commit or "").partition("-dirty")
    code = f" at commit `{commit[:7]}{dirty}`" if commit else ""
    used = [*(f"{name} {found.versions[name]}" for name in ("torch", "transformers")), *libraries]
    machine = "{device} ({instructions}, threads: {threads})".format(**found.hardware)
    return f"Measured on {machine}{code}, with {', '.join(used)}."
