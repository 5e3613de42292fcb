"""`ltr index` and `ltr demo`."""

from pathlib import Path
from typing import Annotated

from ltr.cli import options
from ltr.cli.commands import Argument, Commands, Option
from ltr.cli.options import DEFAULT_WORKSPACE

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
    workspace: options.WorkspaceFolder = DEFAULT_WORKSPACE,
    language: options.Language = None,
    add: Annotated[Path | None, Option(help="Add or replace this table's questions.")] = None,
    remove: Annotated[Path | None, Option(help="Remove the ids in this file.")] = None,
    user_dictionary: options.UserDictionary = None,
    synonyms: options.Synonyms = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
    scheduler: options.Scheduler = None,
    replace: options.Replace = False,
) -> None:
    """Build the index, or bring it up to date."""
    from ltr.data.questions.table import read_question_ids
    from ltr.progress import log
    from ltr.workspace import Workspace

    updating = add is not None or remove is not None
    # With --add or --remove, the encoding and columns are those files', unless --data is given.
    of_data = data is not None or not updating
    mapping = options.column_mapping(columns)
    space = Workspace(
        workspace,
        data,
        language=language,
        user_dictionary=user_dictionary,
        synonyms=synonyms,
        encoding=encoding if of_data or synonyms or user_dictionary else None,
        columns=mapping if of_data else None,
    )
    if updating:
        ids = [] if remove is None else read_question_ids(remove, encoding=encoding)
        if replace:
            space.index(scheduler=scheduler, replace=True)
        built = space.update(add=add, remove=ids, encoding=encoding, columns=mapping)
    else:
        built = space.index(scheduler=scheduler, replace=replace)
    log.info("The index in %s is up to date (questions: %s).", workspace, f"{built.size:,}")
