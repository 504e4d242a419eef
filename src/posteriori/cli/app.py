"""The list of commands, and how their help is laid out."""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from posteriori import __version__
from posteriori.cli import compiling, demo, drifting, inspecting, learning, scoring, validating
from posteriori.cli.groups import with_groups_spread

# In the order in which help lists them.
_COMMANDS = (
    demo.demo,
    learning.fit,
    scoring.predict,
    validating.evaluate,
    validating.cv,
    scoring.explain,
    inspecting.show,
    inspecting.card,
    validating.report,
    drifting.drift,
    learning.update,
    learning.merge,
    inspecting.sql,
    inspecting.onnx,
    compiling.compile,
)


class _Command(TyperCommand):
    """Help that lists arguments without their Python types, and options under their own headings.

    Typer's releases differ in where the types of these methods' arguments come from, hence ``Any``.
    """

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [str(param.metavar) for param in self.params if param.param_type_name == "argument"]
        return [*arguments, "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        param: Any
        for param in self.get_params(ctx):
            if param.param_type_name == "argument":
                sections["Arguments"].append((param.metavar, param.help))
            else:
                heading = param.rich_help_panel or "Options"
                sections.setdefault(heading, []).append(param.get_help_record(ctx))
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)


app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in _COMMANDS:
    app.command(cls=_Command)(with_groups_spread(command))


@app.callback(invoke_without_command=True)
def _root(
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Naive Bayes, LDA and QDA on your files as they are.

    \b
    Examples:
      posteriori demo
      posteriori fit loans.csv --target default -o loans.bayes
      posteriori predict loans.bayes new.csv --keep id --reasons 3
    """
    if version:
        typer.echo(__version__)
        raise typer.Exit
