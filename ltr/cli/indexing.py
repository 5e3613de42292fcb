"""`ltr index` and `ltr demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from ltr.cli import options
from ltr.cli.commands import Argument, Commands, Option
from ltr.errors import InputError
from ltr.progress import log

if TYPE_CHECKING:
    from ltr.index.reader import Index
    from ltr.workspace import Workspace

app = Commands()


@app.command()
def demo(
    folder: Annotated[Path, Argument(help="Where its files go.")] = Path("ltr-demo"),
) -> None:
    """Do the whole job on the bundled sample: index, train, rank, validate, evaluate."""
    from ltr.cli import main
    from ltr.cli.demo import run_demo

    run_demo(folder, main.run)


@app.command()
def index(
    data: options.Data = None,
    workspace: options.WorkspaceFolder = options.DEFAULT_WORKSPACE,
    language: options.Language = None,
    add: Annotated[Path | None, Option(help="Add or replace this table's questions.")] = None,
    remove: Annotated[Path | None, Option(help="Remove the ids in this file.")] = None,
    user_dictionary: options.UserDictionary = None,
    synonyms: options.Synonyms = None,
    columns: options.Columns = None,
    sheets: options.Sheets = None,
    removed_by: Annotated[
        Literal["id", "wording"] | None, Option(help="What a removal follows if the two part.")
    ] = None,
    encoding: options.Encoding = None,
    scheduler: options.Scheduler = None,
    replace: options.Replace = False,
) -> None:
    """Build the index, or bring it up to date."""
    from ltr.data.questions.table import read_question_ids
    from ltr.workspace import Workspace

    updating = add is not None or remove is not None
    # With --add or --remove, the options of reading are those files', unless --data is given.
    of_data = data is not None or not updating
    mapping, named = options.column_mapping(columns), options.names(sheets) or None
    space = Workspace(
        workspace,
        data,
        language=language,
        user_dictionary=user_dictionary,
        synonyms=synonyms,
        encoding=encoding if of_data or synonyms or user_dictionary else None,
        columns=mapping if of_data else None,
        sheets=named if of_data else None,
        removed_by=removed_by,
    )
    if updating:
        ids = [] if remove is None else read_question_ids(remove, encoding=encoding)
        if replace:
            space.index(scheduler=scheduler, replace=True)
        built = space.update(add=add, remove=ids, encoding=encoding, columns=mapping, sheets=named)
    else:
        built = space.index(scheduler=scheduler, replace=replace)
        _say_what_it_holds(space, built)
    log.info("The index in %s is up to date (questions: %s).", workspace, f"{built.size:,}")


def _say_what_it_holds(space: "Workspace", built: "Index") -> None:
    import numpy as np

    try:
        counts = space.data.label_counts() if space.has_data else {}
    except InputError as error:  # The index does not depend on the labels.
        log.warning("Training will refuse the labels: %s.", error)
        return
    facts = [f"{name}: {count:,}" for name, count in {"questions": built.size, **counts}.items()]
    dates = np.where(np.isnan(built.created_at), built.updated_at, built.created_at)
    if len(days := dates[~np.isnan(dates)].astype("M8[s]").astype("M8[D]")):
        facts.append(f"dates: {days.min()} to {days.max()}")
    if len(facts) > 1:
        log.info("The data holds %s.", "; ".join(facts))
