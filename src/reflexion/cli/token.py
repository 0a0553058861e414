"""`reflexion token`"""

from typing import Annotated

from typer import Argument, Option, Typer

from reflexion.cli import options
from reflexion.cli.stored import existing_store, named_store
from reflexion.cli.terminal import date, err, out, print_json, print_table, styled
from reflexion.core.errors import InputError
from reflexion.core.text import plain

app = Typer(no_args_is_help=True, help="Manage who may use the server.", rich_markup_mode=None)


@app.command()
def create(
    user: Annotated[str | None, Option(metavar="NAME", help="It reaches this user's runs and lessons alone.")] = None,
    admin: Annotated[bool, Option("--admin", help="It reaches everything.")] = False,
    label: Annotated[str, Option(metavar="TEXT", help="What it is for.")] = "",
    days: Annotated[float | None, Option(metavar="N", help="It expires after this long. [default: never]")] = None,
    store: options.Store = None,
    job: options.StoresJob = None,
) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    from reflexion.server import tokens
    from reflexion.store import Store

    if admin == (user is not None):
        raise InputError("a token is a user's or an admin's; give either --user NAME or --admin")
    opened = Store(named_store(store, job))
    print(tokens.create(opened, user, label, days))
    err.print(styled(f"It is for servers on the store {opened.name}, and is not shown again.", "dim"))


@app.command("list")
def list_tokens(store: options.Store = None, job: options.StoresJob = None, as_json: options.Json = False) -> None:
    """List the tokens, newest first."""
    from reflexion.server import tokens

    found = tokens.listing(existing_store(store, job))
    if as_json:
        print_json(plain(found))
    elif not found:
        err.print("No tokens.")
    else:
        rows = [(one.id, one.user or "(admin)", one.state, date(one.created_at), one.label) for one in found]
        print_table(("token", "user", "state", "made", "label"), rows)


@app.command()
def revoke(
    token: Annotated[str, Argument(metavar="ID", help="A token's id, or the token itself.")],
    store: options.Store = None,
    job: options.StoresJob = None,
) -> None:
    """End a token at once, with the browser sessions that it began."""
    from reflexion.server import tokens

    out.print(f"Revoked {tokens.revoke(existing_store(store, job), token)}.")
