"""The `rebart` command. Each subcommand imports what it needs, so that `--help` is quick."""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from rebart.errors import NO_ROOM, UserError, explain_os_error
from rebart.models.settings import Precision, Quality
from rebart.ordering import MOST_CANDIDATES
from rebart.progress import say

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

ProfileOption = Annotated[
    str, typer.Option(help="cpu, gpu, paper, smoke, or the path of a .toml file.")
]
ResultsOption = Annotated[Path | None, typer.Option(help="The folder of records.")]
DataOption = Annotated[Path | None, typer.Option(help="The folder of corpora [env: REBART_DATA].")]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
ModelOption = Annotated[Path | None, typer.Option(help="Yours, not the released one.")]
OutputOption = Annotated[Literal["text", "jsonl"], typer.Option("--format", help="Of the output.")]
QualityOption = Annotated[Quality, typer.Option(help="best takes several times as long.")]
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
FieldOption = Annotated[str | None, typer.Option(help="The key that holds the prediction.")]
BatchTokensOption = Annotated[
    int | None, typer.Option(min=1, help="Source tokens a pass. It halves if memory runs out.")
]
RecipeOption = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="Change a setting; may be repeated.")
]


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
        bool | None, typer.Option(help="Carry out missing runs. On, except for cpu and gpu.")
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
def runs(
    profile: ProfileOption = "cpu", results: ResultsOption = None, recipe: RecipeOption = None
) -> None:
    """List the runs, their state and their cost."""
    from rebart.experiments.costs import duration, run_status
    from rebart.experiments.plan import plan
    from rebart.experiments.profiles import load_profile
    from rebart.experiments.store import Store

    store = Store(load_profile(profile, _settings(recipe)), results)
    print(f"{'RUN':<28}{'STATE':<10}{'SIZE':<22}TIME")
    left = 0.0
    for planned in plan(store.profile):
        state, cost = run_status(planned, store)
        print(f"{planned.name:<27} {state:<10}{cost.size:<22}{cost.time}")
        left += cost.seconds if cost.estimated else 0
    if left:
        say(f"What is left takes about {duration(left)} in all, one run at a time.")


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
    batch_tokens: BatchTokensOption = None,
    recipe: RecipeOption = None,
    redo: Annotated[bool, typer.Option("--redo", help="Start afresh, even if done.")] = False,
) -> None:
    """Carry out runs and write their records."""
    from rebart.commands.run import run_all, run_named
    from rebart.experiments.execution import Machine
    from rebart.experiments.profiles import load_profile
    from rebart.experiments.store import Store

    if bool(names) == every:
        raise UserError("Give the names of runs or --all, not both: `rebart runs` lists them.")
    store = Store(load_profile(profile, _settings(recipe)), results)
    machine = Machine(data, device, precision, gradient_checkpointing, batch_tokens)
    if names:
        run_named(names, store, machine, redo)
    else:
        run_all(store, machine, redo)


@app.command()
def prepare(
    corpus: Annotated[
        str,
        typer.Argument(
            help="neurips, aan, nsf, arxiv, rocstories, sind, movie_plots, wikipedia, glove, or a "
            "name for your own."
        ),
    ],
    source: Annotated[
        str | None, typer.Argument(help="A file, archive or folder. Some need none.")
    ] = None,
    data: DataOption = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace an earlier copy.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Articles a Wikipedia category.")] = None,
    unit: UnitOption = "sentence",
    column: ColumnOption = None,
    input_format: KindOption = "auto",
    layout: LayoutOption = "auto",
    encoding: EncodingOption = None,
) -> None:
    """Turn an official download, or your own files, into a corpus."""
    from rebart.commands.prepare import prepare_and_describe
    from rebart.data.corpora import data_folder
    from rebart.data.user_files import ReadOptions

    read_options = ReadOptions(unit, column, input_format, layout, encoding)
    print(prepare_and_describe(corpus, source, data_folder(data), replace, limit, read_options))


@app.command()
def shuffle(
    source: Annotated[str, typer.Argument(help="A prepared corpus, or a file as for `order`.")],
    split: Annotated[str | None, typer.Option(help="Of a corpus; test by default.")] = None,
    data: DataOption = None,
    unit: UnitOption = "sentence",
    column: ColumnOption = None,
    input_format: KindOption = "auto",
    layout: LayoutOption = "auto",
    encoding: EncodingOption = None,
) -> None:
    """Write documents as the book shuffles them: JSON lines of id, sentences and gold."""
    from rebart.commands.shuffle import write_shuffled
    from rebart.data.user_files import ReadOptions

    write_shuffled(source, split, data, ReadOptions(unit, column, input_format, layout, encoding))


@app.command()
def order(
    file: Annotated[Path, typer.Argument(help="Text, JSON, CSV or TSV; a folder of them; or -.")],
    model: ModelOption = None,
    output: OutputOption = "text",
    unit: UnitOption = "sentence",
    quality: QualityOption = "fast",
    hold: Annotated[
        list[str] | None,
        typer.Option(
            metavar="INDEX[=POSITION]",
            help="Keep a unit where it is, or put it at POSITION. 0 is the first, -1 the last; "
            "may be repeated.",
        ),
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, max=MOST_CANDIDATES, help="Give so many likeliest orders.")
    ] = None,
    column: ColumnOption = None,
    input_format: KindOption = "auto",
    layout: LayoutOption = "auto",
    encoding: EncodingOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Put the sentences of each document in order."""
    from rebart.commands.order import FileJob, parse_holds
    from rebart.data.user_files import ReadOptions

    read_options = ReadOptions(unit, column, input_format, layout, encoding)
    job = FileJob(file, read_options, model, device, quality, output)
    if top:
        job.top_orders(top, parse_holds(hold))
    else:
        job.order(parse_holds(hold))


@app.command()
def probability(
    file: Annotated[Path, typer.Argument(help="Documents as for `order`.")],
    model: ModelOption = None,
    output: OutputOption = "text",
    unit: UnitOption = "sentence",
    quality: QualityOption = "fast",
    column: ColumnOption = None,
    input_format: KindOption = "auto",
    layout: LayoutOption = "auto",
    encoding: EncodingOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Say how probable each document's order is."""
    from rebart.commands.order import FileJob
    from rebart.data.user_files import ReadOptions

    read_options = ReadOptions(unit, column, input_format, layout, encoding)
    FileJob(file, read_options, model, device, quality, output).probabilities()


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
    batch_tokens: BatchTokensOption = None,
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
    options = TrainOptions(
        model, backbone, documents, batch_size, learning_rate, seed, batch_tokens
    )
    print(describe_scores(train_on_files(data, out, read_options, options, device)))


@app.command()
def export(
    out: Annotated[Path, typer.Option(help="A new folder for the model.")],
    name: Annotated[
        str | None, typer.Argument(help="A finished run among the profile's mixtures.")
    ] = None,
    output: Annotated[
        Literal["rebart", "transformers"], typer.Option("--format", help="What is to load it.")
    ] = "rebart",
    model: ModelOption = None,
    profile: ProfileOption = "cpu",
    results: ResultsOption = None,
) -> None:
    """Write a model for rebart or transformers."""
    from rebart.commands import export
    from rebart.experiments.profiles import load_profile
    from rebart.experiments.store import Store
    from rebart.resources import RELEASED_MODEL

    if name and model:
        raise UserError("Give a mixture's name or --model, not both.")
    if name:
        write = (
            export.export_model if output == "rebart" else export.export_mixture_for_transformers
        )
        write(Store(load_profile(profile), results), name, out)
    elif output == "transformers":
        export.export_for_transformers(model or RELEASED_MODEL, out)
    else:
        raise UserError("Give a mixture's name, or --format transformers for a model that exists.")


@app.command()
def score(
    file: Annotated[Path, typer.Argument(help='Rows of "gold" and "predicted"; a folder; or -.')],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object a file.")] = False,
    field: FieldOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Score predicted orders."""
    from rebart.commands.score import score_files, scores_as_json, scores_as_text

    scores = score_files(file, field, encoding)
    print((scores_as_json if as_json else scores_as_text)(scores, by_file=file.is_dir()))


@app.command()
def compare(
    a: Annotated[Path, typer.Argument(help="Predictions as for `score`, with ids.")],
    b: Annotated[Path, typer.Argument(help="Another system's.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object.")] = False,
    field_a: FieldOption = None,
    field_b: FieldOption = None,
) -> None:
    """Give A minus B, on the documents that both have."""
    from rebart import comparison
    from rebart.commands.compare import describe_comparison

    result = comparison.compare(a, b, field_a, field_b)
    print(json.dumps(asdict(result)) if as_json else describe_comparison(result))


@app.command()
def show(
    file: Annotated[Path, typer.Argument(help="Predictions as for `score`.")],
    corpus: Annotated[
        str | None, typer.Option(help="The corpus or file of their texts. A record needs none.")
    ] = None,
    sort: Annotated[
        Literal["file", "worst", "confident"], typer.Option(help="The last two show only errors.")
    ] = "file",
    limit: Annotated[int, typer.Option(min=0, help="How many documents; 0 is all.")] = 10,
    field: FieldOption = None,
    data: DataOption = None,
    unit: UnitOption = "sentence",
    column: ColumnOption = None,
    input_format: KindOption = "auto",
    layout: LayoutOption = "auto",
    encoding: EncodingOption = None,
) -> None:
    """Print documents in their true and their predicted order."""
    from rebart.commands.output import write_line
    from rebart.commands.show import TextSource, describe_rows, select
    from rebart.data.prediction_files import read_predictions
    from rebart.data.user_files import ReadOptions

    rows = select(read_predictions(file, field), sort, limit)
    read_options = ReadOptions(unit, column, input_format, layout, encoding)
    text = describe_rows(rows, TextSource(file, corpus, data, read_options))
    write_line(text or "Every order is right.")


def _settings(pairs: list[str] | None) -> dict[str, str]:
    if malformed := [pair for pair in pairs or () if "=" not in pair]:
        raise UserError(f"--recipe takes KEY=VALUE, like seed=1, and not {malformed[0]!r}.")
    return dict(pair.split("=", 1) for pair in pairs or ())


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
