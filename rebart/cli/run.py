"""`rebart runs` and `rebart run`: listing a profile's runs, and carrying them out."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rebart.cli.shared import (
    BatchTokensOption,
    DataOption,
    DeviceOption,
    ProfileOption,
    ResultsOption,
)
from rebart.corpora.names import title
from rebart.errors import UserError
from rebart.experiments.availability import lacking_data, without_missing_tests
from rebart.experiments.costs import duration, run_status
from rebart.experiments.execution import execute
from rebart.experiments.plan import find_run, plan
from rebart.experiments.profiles import Profile, load_profile
from rebart.experiments.runs import BaselineFit, Probe, Run, Training
from rebart.experiments.store import DamagedRecord, Store
from rebart.progress import printable, say
from rebart.runtime.options import Precision, RunOptions, Tracker

RecipeOption = Annotated[
    list[str] | None, Option(metavar="KEY=VALUE", help="Change a setting. It may be repeated.")
]


def runs(
    profile: ProfileOption = "cpu", results: ResultsOption = None, recipe: RecipeOption = None
) -> None:
    """List the runs, their state and their cost."""
    store, left = _store(profile, recipe, results), 0.0
    listed = {run.name: run for run in plan(store.profile)}
    for folder in sorted(store.folder.glob("[!.]*")):  # seeds and sweeps are in no plan
        with suppress(DamagedRecord):
            if folder.name not in listed and (record := store.read(folder.name)):
                listed[folder.name] = record.run
    width = max(map(len, listed))
    print(f"{'RUN':<{width}}  {'STATE':<10}{'SIZE':<22}{'TIME':<23}WHAT IT DOES")
    for name, each in listed.items():
        state, cost = run_status(each, store)
        words = _describe(each, store.profile)
        print(printable(f"{name:<{width}}  {state:<10}{cost.size:<22}{cost.time:<22} {words}"))
        left += cost.seconds if cost.estimated else 0
    if left:
        say(f"What is left takes about {duration(left)} in all, one run at a time.")


def run(
    names: Annotated[list[str] | None, Argument(help="Runs, as `rebart runs` lists them.")] = None,
    every: Annotated[bool, Option("--all", help="Carry out every run of the profile.")] = False,
    profile: ProfileOption = "cpu",
    results: ResultsOption = None,
    data: DataOption = None,
    device: DeviceOption = "auto",
    precision: Annotated[Precision, Option(help="The arithmetic; auto suits the device.")] = "auto",
    gradient_checkpointing: Annotated[
        bool, Option("--gradient-checkpointing", help="Train slower, in less memory.")
    ] = False,
    cuda_graphs: Annotated[
        bool, Option("--cuda-graphs", help="Replay a GPU's passes. No real GPU has tried this.")
    ] = False,
    batch_tokens: BatchTokensOption = None,
    log_with: Annotated[Tracker | None, Option(help="Send the loss and the scores there.")] = None,
    recipe: RecipeOption = None,
    redo: Annotated[bool, Option("--redo", help="Start afresh, even if it is done.")] = False,
) -> None:
    """Carry out runs and write their records."""
    if bool(names) == every:
        raise UserError("Give the names of runs or --all, not both: `rebart runs` lists them.")
    store = _store(profile, recipe, results)
    options = RunOptions(
        data, device, precision, gradient_checkpointing, batch_tokens, cuda_graphs, log_with
    )
    for named in [find_run(store.profile, name) for name in names or ()]:
        execute(without_missing_tests(named, store, data, redo), store, options, redo=redo)
    if every:
        _run_all(store, options, redo)


def _describe(run: Run, profile: Profile) -> str:
    if isinstance(run, Probe):
        return f"looks into the untuned {run.settings.backbone}"
    if not isinstance(run, Training):
        verb = "fits the poster's models on" if isinstance(run, BaselineFit) else "counts"
        return f"{verb} {title(run.corpus)}"
    recipe = run.recipe
    trains = f"trains {'LoRA on' if recipe.lora_rank else 'all of'} {Path(recipe.backbone).name}"
    if run.corpus not in profile.recipes:
        return f"{trains}; stages: {len(run.stages)}, corpora: {len(run.trained_corpora)}"
    length = f"{recipe.documents:,} documents" if recipe.documents else f"{recipe.epochs} epochs"
    said = {"backbone", "revision", "lora_rank", "output", "documents", "epochs"}
    main = vars(profile.recipes[run.corpus]).items()
    changes = [
        f"{k} = {getattr(recipe, k)}" for k, v in main - vars(recipe).items() if k not in said
    ]
    sentence = f"{trains} to write {recipe.output}, on {length} of {title(run.corpus)}"
    return f"{sentence}; {', '.join(sorted(changes))}" if changes else sentence


def _store(profile: str, settings: list[str] | None, results: Path | None) -> Store:
    if malformed := [pair for pair in settings or () if "=" not in pair]:
        raise UserError(f"--recipe takes KEY=VALUE, like seed=1, and not {malformed[0]!r}.")
    return Store(load_profile(profile, dict(p.split("=", 1) for p in settings or ())), results)


def _run_all(store: Store, options: RunOptions, redo: bool) -> None:
    """Execute every run whose data is there, and then list the others."""
    left: dict[str, list[str]] = {}  # the runs' names, by the commands that would make their data
    for planned in plan(store.profile):
        run = without_missing_tests(planned, store, options.data_dir, redo)
        is_due = redo or not store.matching(run)
        if is_due and (commands := lacking_data(run, options.data_dir)):
            left.setdefault(", ".join(commands), []).append(run.name)
        else:
            execute(run, store, options, redo=redo, wait=False)
    for remedy, names in left.items():
        say(f"Left for missing data: {', '.join(names)}. Run {remedy}.")
    if left:
        count = sum(map(len, left.values()))
        raise UserError(f"{count} of the runs lack data, as listed above.")
