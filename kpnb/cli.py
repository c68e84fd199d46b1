"""The `kpnb` command. Results go to standard output; all else goes to standard error."""

import argparse
import json
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn, get_args

import kpnb
from kpnb.answering.corpus import Corpus, journal_path
from kpnb.answering.model import Asking, Protocol, asking_of, posed
from kpnb.answering.processes import Processes
from kpnb.api import use_of_goals
from kpnb.chat.names import is_chat
from kpnb.data.columns import Columns
from kpnb.data.documents import Entry, read_entries
from kpnb.data.files import standard_input
from kpnb.errors import InputError
from kpnb.options import Precision, Scale
from kpnb.progress import say
from kpnb.prompting.settings import Prompting
from kpnb.seq2seq.settings import Settings
from kpnb.tatrans import settings as tatrans

_ROLES = ("text", "title", "id", "goal")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def main(arguments: Sequence[str] | None = None) -> int:
    said: set[str] = set()

    def warn(message: Warning | str, *where: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            say(f"kpnb: warning: {message}")

    try:
        with warnings.catch_warnings():
            warnings.showwarning = warn  # type: ignore[assignment]
            options = _parser().parse_args(arguments)
            return options.command(options) or 0
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        say(f"kpnb: {' '.join(str(error).splitlines())}")
        return 2
    except KeyboardInterrupt:
        say("kpnb: stopped. If it was writing a file or folder, the same command resumes.")
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="kpnb", description="Keyphrases of the kind you ask for.")
    parser.add_argument("--version", action="version", version=f"kpnb {kpnb.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(function: Any, *roles: str) -> Any:
        summary = function.__doc__
        sub = commands.add_parser(
            function.__name__[1:], help=summary, description=summary, allow_abbrev=False
        )
        sub.set_defaults(command=function)
        group = sub.add_argument_group("columns, where they lack the usual names")
        for role in roles:
            group.add_argument(f"--{role}-column", metavar="NAME")
        return sub.add_argument

    add = command(_predict, *_ROLES)
    add("file", metavar="FILE", help="a table, a text file, a folder, or - for standard input")
    add("--goal", action="append", default=[], help="a kind of keyphrase; may be repeated")
    add("--model", default="default", help="a folder, hf:NAME, openai:NAME or a baseline")
    add("-o", "--output", type=Path, metavar="OUT", help=".jsonl, .jsonl.gz, .csv or .html")
    add("--no-abstain", action="store_true", help="abstained answers also carry an attempt")
    add("--present-only", action="store_true", help="only phrases that occur in the document")
    add("--max-chars", type=_positive, metavar="N", help="read only this much of each text")
    add("--protocol", choices=get_args(Protocol), default="whole", help="paper: 512 tokens only")
    add("--keep", action="append", default=[], metavar="COLUMN", help="copy it to the output")
    add("--limit", type=_positive, metavar="N", help="answer only the first N rows")
    add("--device", default="auto", help="a torch device, such as cpu or cuda")
    add("--precision", choices=get_args(Precision), default="auto")
    add("--dry-run", action="store_true", help="chat: count requests and tokens, and stop")
    for name, field in Prompting.model_fields.items():
        default = "" if field.default is None else f" ({field.default})"
        add(f"--{name.replace('_', '-')}", metavar="X", help=f"chat: {field.description}{default}")

    add = command(_score, *_ROLES, "keyphrases")
    add("gold", metavar="GOLD", help="a file with keyphrases, or a dataset's name")
    add("predictions", metavar="PRED", help="answers, or rows with id and keyphrases")
    add("--encoder", metavar="NAME", help="a sentence-transformers model (all-mpnet-base-v2)")
    add("--text", choices=("as-is", "raw"), default="as-is", help="raw: tokenise both sides")
    add("--stemmed-references", action="store_true", help="no goals: do not stem them again")
    add(
        "--no-padding", action="store_true", help="no goals: P@k divides by at most the predictions"
    )
    add(
        "--skip-empty", action="store_true", help="no goals: omit documents without such references"
    )
    add("--one-word-limit", action="store_true", help="no goals: keep one one-word prediction")

    add = command(_train, *_ROLES, "keyphrases")
    add("file", metavar="FILE", help="a file with text, goal and keyphrases, or a dataset's name")
    add("-o", "--output", required=True, metavar="FOLDER", help="where the checkpoint goes")
    add("--valid", metavar="FILE", help="validation data; else a tenth of the documents")
    add("--extra", action="append", default=[], metavar="FILE", help="more to train on; repeatable")
    add("--start-from", metavar="MODEL", help="go on from default, or from a fine-tuned folder")
    add("--scale", choices=get_args(Scale), default="cpu", help="sets the defaults below")
    for name, field in Settings.model_fields.items():
        value = getattr(Settings.at("cpu", {}), name)
        add(f"--{name.replace('_', '-')}", metavar="X", help=f"{field.description} (cpu: {value})")
    for name, field in tatrans.Settings.model_fields.items():
        if name not in Settings.model_fields:
            lead = "from scratch, without goals: tatrans," if name == "system" else "with --system:"
            add(f"--{name.replace('_', '-')}", metavar="X", help=f"{lead} {field.description}")

    add = command(_events, "text", "title", "id", "date")
    add("file", metavar="FILE", type=Path, help="a table with text and date, or a folder of them")
    add("--goal", action="append", default=[], help="GOAL or NAME=GOAL; else the paper's seven")
    add("--model", default="default", help="the folder of a fine-tuned model")
    add("-o", "--output", type=Path, metavar="OUT", help=".jsonl or .csv")
    add("--threshold", type=_chance, metavar="P", help="detect below this P(<n/a>) (0.5)")
    add(
        "--labels", type=Path, metavar="FILE", help="id and events of some posts, to fit thresholds"
    )
    add("--phrases", type=_positive, metavar="N", help="add a day's N commonest supporting phrases")
    add("--timezone", default="UTC", metavar="ZONE", help="in which days begin (UTC)")
    add("--date-order", choices=("day", "month"), help="which comes first in 03/06/2022")
    add("--device", default="auto", help="a torch device, such as cpu or cuda")
    add("--precision", choices=get_args(Precision), default="auto")

    add = command(_run)
    add("notebook", metavar="NOTEBOOK", help="a name such as 00_quickstart")
    add("-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="a parameter")

    add = command(_study)
    add("--scale", choices=get_args(Scale), default="smoke", help="of the plan (smoke)")
    add("--only", action="append", default=[], metavar="RUN", help="a name, which may have *")
    add("--runs-dir", type=Path, metavar="FOLDER", help="runs, or runs/scratch/smoke for smoke")
    add("--dry-run", action="store_true", help="list the runs and what they take, and stop")

    add = command(_figures)
    add("--runs-dir", type=Path, metavar="FOLDER", help="where the runs are (runs)")
    add("-o", "--output", type=Path, metavar="FOLDER", help="for results.md and figures/ (docs)")

    add = command(_bench)
    add(
        "part",
        nargs="?",
        choices=("training", "prediction", "scaling", "prompting"),
        help="by default the first two",
    )
    add("--data", default="kpbiomed", help="a dataset's name, or a file of labelled rows")
    add("--documents", type=_positive, metavar="N", help="how many to time (16; prompting: 2)")
    add("--model", default="default", help="the model, whose settings training uses too")
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _chance(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0 and at most 1")


def _columns(options: argparse.Namespace) -> dict[str, str]:
    return {k.removesuffix("_column"): v for k, v in vars(options).items() if k.endswith("_column")}


def _print(result: dict[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False))


def _predict(options: argparse.Namespace) -> None:
    """Answer goals about the documents in a file."""
    columns, out = Columns.of(_columns(options)), options.output
    own = [out.resolve(), journal_path(out).resolve()] if out else []
    piped = options.file == "-"
    with standard_input(columns.known) if piped else nullcontext(Path(options.file)) as path:
        if path.resolve() in own:
            raise InputError(f"The output would replace the input, {path}.")

        def entries() -> Iterator[Entry]:
            rows = islice(read_entries(path, columns, skip=own), options.limit)
            return posed(rows, options.goal, use_of_goals(options.model))

        corpus = Corpus(entries, out, options.keep)
        if options.dry_run and not is_chat(options.model):
            raise InputError(f"--dry-run has no effect on {options.model}: it makes no requests.")
        processes = Processes(options.device)
        model: Any = kpnb.load(
            options.model,
            device=options.device if options.model.startswith("openai:") else processes.device,
            precision=options.precision,
            settings={name: getattr(options, name) for name in Prompting.model_fields},
        )
        chosen = vars(options) | {"abstain": not options.no_abstain}
        asking = asking_of(model, {name: chosen[name] for name in Asking.model_fields})
        if options.dry_run:
            return _print(model.estimate(entries(), asking))
        corpus.predict(model, asking, processes)
    if is_chat(options.model):
        say(f"kpnb: {model.chat.summary()}")
    if corpus.failures and processes.main:
        message = f"{corpus.failures:,} of {corpus.rows:,} rows failed. {corpus.first_failure}"
        if corpus.failures == corpus.rows:
            raise InputError(message)
        say(f"kpnb: {message}")


def _score(options: argparse.Namespace) -> None:
    """Score predictions against gold keyphrases."""
    scores = kpnb.score(
        options.gold,
        options.predictions,
        encoder=options.encoder,
        text=options.text,
        columns=_columns(options),
        stemmed_references=options.stemmed_references,
        padding=not options.no_padding,
        count_empty=not options.skip_empty,
        one_word_limit=options.one_word_limit,
    )
    _print(scores)


def _train(options: argparse.Namespace) -> None:
    """Fine-tune a model on labelled rows, or train TAtrans or a baseline."""
    names = Settings.model_fields | tatrans.Settings.model_fields
    kpnb.finetune(
        options.file,
        options.output,
        valid=options.valid,
        scale=options.scale,
        settings={name: x for name, x in vars(options).items() if name in names and x is not None},
        columns=_columns(options),
        extra=options.extra,
        start_from=options.start_from,
    )


def _events(options: argparse.Namespace) -> None:
    """Count events in dated posts, by day."""
    from kpnb.events import counting, detection, posts

    out, columns = options.output, _columns(options)
    if options.labels and options.threshold:
        raise InputError("--threshold has no effect with --labels, on which thresholds are fitted.")
    if out and (out.suffix.lower() not in (".jsonl", ".csv") or out.is_dir()):
        raise InputError(f"The output has to be a .jsonl or .csv file, which {out} is not.")
    own = [out.resolve()] if out else []
    if any(path.resolve() in own for path in filter(None, [options.file, options.labels])):
        raise InputError(f"The output would replace the input, {out}.")
    events, date_column = detection.named_events(options.goal), columns.pop("date")
    entries = read_entries(options.file, Columns.of(columns), skip=own)
    dated = posts.dated(entries, date_column, options.timezone, options.date_order)
    rule = posts.read_labels(options.labels, dated, events) if options.labels else None
    model = kpnb.load(options.model, device=options.device, precision=options.precision)
    threshold = options.threshold or detection.EVEN_THRESHOLD
    table = counting.count(
        model, dated, events, threshold if rule is None else rule, options.phrases
    )
    if out:
        counting.write_counts(table, out)
    else:
        table.to_json(sys.stdout, orient="records", lines=True)


def _run(options: argparse.Namespace) -> None:
    """Run a notebook into a run folder."""
    from kpnb.study.execution import execute

    say(f"The run is in {execute(options.notebook, dict(options.p))}.")


def _study(options: argparse.Namespace) -> int:
    """Make every run of the study that is not up to date."""
    from kpnb.study import series

    study = series.Study(options.scale, options.runs_dir, options.only)
    if options.dry_run:
        print(series.preview_text(list(study.preview())))
        return 0
    outcomes = study.run()
    for name, outcome in sorted(outcomes.items(), key=lambda pair: pair[1].startswith("failed")):
        print(f"{name}: {outcome}")
    return any(outcome.startswith("failed") for outcome in outcomes.values())


def _figures(options: argparse.Namespace) -> None:
    """Write the results page and its figures from the stored runs."""
    from kpnb.report.page import write_report
    from kpnb.study.places import home

    page = write_report(options.runs_dir or home() / "runs", options.output or home() / "docs")
    say(f"The report is {page}.")


def _bench(options: argparse.Namespace) -> None:
    """Time kpnb against one encoding for each goal."""
    from kpnb.study.speed import measure

    _print(measure(options.part, options.data, options.documents, options.model))
