"""The `rebart` command. Each subcommand imports what it needs, so that `--help` is quick."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from rebart.errors import NO_ROOM, UserError, explain_os_error
from rebart.models.settings import Precision, Quality

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

ProfileOption = Annotated[str, typer.Option(help="cpu, paper, smoke, or the path of a .toml file.")]
ResultsOption = Annotated[Path | None, typer.Option(help="The folder of records.")]
DataOption = Annotated[Path | None, typer.Option(help="The folder of corpora [env: REBART_DATA].")]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
UnitOption = Annotated[Literal["sentence", "paragraph"], typer.Option(help="What is ordered.")]
ColumnOption = Annotated[str | None, typer.Option(help="The column or key that holds the text.")]
KindOption = Annotated[
    Literal["auto", "text", "json", "table"], typer.Option(help="auto goes by name and content.")
]
LayoutOption = Annotated[
    Literal["auto", "list", "lines", "prose"],
    typer.Option(help="Labelled items, a unit a line, or running text."),
]
EncodingOption = Annotated[str | None, typer.Option(help="If not UTF-8, UTF-16 or Windows-1252.")]


@app.callback()
def _about() -> None:
    """Replicate RE-BART, the sentence-ordering model of EMNLP 2021."""


@app.command()
def reproduce(
    profile: ProfileOption = "cpu",
    out: Annotated[Path | None, typer.Option(help="The book goes to OUT/html.")] = None,
    results: ResultsOption = None,
    data: DataOption = None,
    device: DeviceOption = "auto",
    run_missing: Annotated[
        bool | None, typer.Option(help="Carry out missing runs. On by default, except for cpu.")
    ] = None,
) -> None:
    """Execute the notebooks and build the book."""
    from rebart.experiments.execution import Machine
    from rebart.experiments.profiles import load_profile
    from rebart.experiments.store import Store
    from rebart.report.book import reproduce_book

    store = Store(load_profile(profile), results)
    out = out or Path("_build") / store.profile.name
    print(reproduce_book(store, Machine(data, device), out, run_missing))


@app.command()
def refresh() -> None:
    """Rewrite a checkout's book/chapters."""
    from rebart.report.book import refresh_chapters

    refresh_chapters()


@app.command()
def runs(profile: ProfileOption = "cpu", results: ResultsOption = None) -> None:
    """List the runs, their state and their cost."""
    from rebart.experiments.costs import run_status
    from rebart.experiments.plan import plan
    from rebart.experiments.profiles import load_profile
    from rebart.experiments.store import Store

    store = Store(load_profile(profile), results)
    print(f"{'RUN':<28}{'STATE':<10}{'SIZE':<22}TIME")
    for planned in plan(store.profile):
        state, cost = run_status(planned, store)
        print(f"{planned.name:<28}{state:<10}{cost.size:<22}{cost.time}")


@app.command()
def run(
    names: Annotated[list[str] | None, typer.Argument(help="As `rebart runs` lists them.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every run of the plan.")] = False,
    profile: ProfileOption = "cpu",
    results: ResultsOption = None,
    data: DataOption = None,
    device: DeviceOption = "auto",
    precision: Annotated[Precision, typer.Option(help="auto suits the device.")] = "auto",
    gradient_checkpointing: Annotated[
        bool, typer.Option("--gradient-checkpointing", help="Train slower, in less memory.")
    ] = False,
    redo: Annotated[bool, typer.Option("--redo", help="Start afresh, even if done.")] = False,
) -> None:
    """Carry out runs and write their records."""
    from rebart.experiments.execution import Machine, execute, without_missing_data
    from rebart.experiments.plan import find_run, plan
    from rebart.experiments.profiles import load_profile
    from rebart.experiments.store import Store

    if bool(names) == every:
        raise UserError("Give the names of runs or --all, not both: `rebart runs` lists them.")
    store = Store(load_profile(profile), results)
    wanted = [find_run(store.profile, name) for name in names] if names else plan(store.profile)
    machine = Machine(data, device, precision, gradient_checkpointing)
    for planned in wanted:
        possible = without_missing_data(planned, store, machine, redo)
        execute(possible, store, machine, redo=redo, wait=not every)


@app.command()
def prepare(
    corpus: Annotated[
        str,
        typer.Argument(
            help="neurips, aan, nsf, arxiv, rocstories, sind, movie_plots, wikipedia or glove."
        ),
    ],
    source: Annotated[
        str | None, typer.Argument(help="A file, archive or folder. Some need none.")
    ] = None,
    data: DataOption = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace an earlier copy.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Articles a Wikipedia category.")] = None,
) -> None:
    """Turn an official download into a corpus."""
    from rebart.commands.prepare import prepare_and_describe
    from rebart.data.corpora import data_folder

    print(prepare_and_describe(corpus, source, data_folder(data), replace, limit))


@app.command()
def order(
    file: Annotated[Path, typer.Argument(help="Text, JSON, CSV or TSV; a folder of them; or -.")],
    model: Annotated[Path | None, typer.Option(help="Yours, not the released one.")] = None,
    output: Annotated[
        Literal["text", "jsonl"], typer.Option("--format", help="Of the output.")
    ] = "text",
    unit: UnitOption = "sentence",
    quality: Annotated[Quality, typer.Option(help="best takes several times as long.")] = "fast",
    column: ColumnOption = None,
    input_format: KindOption = "auto",
    layout: LayoutOption = "auto",
    encoding: EncodingOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Put the sentences of each document in order."""
    from rebart.commands.order import order_file
    from rebart.data.user_files import ReadOptions

    read_options = ReadOptions(unit, column, input_format, layout, encoding)
    order_file(file, read_options, model, quality, output, device)


@app.command()
def train(
    data: Annotated[Path, typer.Argument(help="Documents in their right order, as for `order`.")],
    out: Annotated[Path, typer.Option(help="A new folder for the model.")],
    model: Annotated[Path | None, typer.Option(help="Go on from this trained model.")] = None,
    backbone: Annotated[str | None, typer.Option(help="Start from this BART or T5.")] = None,
    documents: Annotated[int | None, typer.Option(min=1, help="How many to train on.")] = None,
    batch_size: Annotated[int, typer.Option(min=1, help="Documents a step.")] = 8,
    learning_rate: Annotated[float | None, typer.Option(min=1e-9, max=1, help="Its peak.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of the training.")] = 0,
    unit: UnitOption = "sentence",
    column: ColumnOption = None,
    input_format: KindOption = "auto",
    layout: LayoutOption = "auto",
    encoding: EncodingOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Fine-tune the released model, or another, on your own documents."""
    from rebart.commands.train import TrainOptions, describe_scores, train_on_files
    from rebart.data.user_files import ReadOptions

    read_options = ReadOptions(unit, column, input_format, layout, encoding)
    options = TrainOptions(model, backbone, documents, batch_size, learning_rate, seed)
    print(describe_scores(train_on_files(data, out, read_options, options, device)))


@app.command()
def export(
    name: Annotated[str, typer.Argument(help="A finished run among the profile's mixtures.")],
    out: Annotated[Path, typer.Option(help="A new folder for the model.")],
    profile: ProfileOption = "cpu",
    results: ResultsOption = None,
) -> None:
    """Turn a mixture's run into a calibrated model."""
    from rebart.commands.export import export_model
    from rebart.experiments.profiles import load_profile
    from rebart.experiments.store import Store

    export_model(Store(load_profile(profile), results), name, out)


@app.command()
def score(
    file: Annotated[Path, typer.Argument(help='Rows of "gold" and "predicted"; a folder; or -.')],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object a file.")] = False,
    field: Annotated[str | None, typer.Option(help="The key that holds the prediction.")] = None,
    encoding: EncodingOption = None,
) -> None:
    """Score predicted orders."""
    from rebart.commands.score import score_files, scores_as_json, scores_as_text

    scores = score_files(file, field, encoding)
    print((scores_as_json if as_json else scores_as_text)(scores, by_file=file.is_dir()))


def _discard_output() -> None:
    """Python would otherwise try once more to write it, as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # transformers' too
    try:
        status = app(prog_name="rebart", standalone_mode=False)
        sys.stdout.flush()
        sys.exit(status)
    except UserError as error:
        message = str(error)
    except typer.TyperException as error:
        message = f"{error.format_message()} `rebart --help` shows the usage."
    except BrokenPipeError:  # as under `| head`, which is no fault
        _discard_output()
        sys.exit(1)
    except OSError as error:
        message = explain_os_error(error)
        if error.errno in NO_ROOM:
            _discard_output()
    print(f"rebart: {' '.join(message.splitlines())}", file=sys.stderr)
    sys.exit(2)
