"""What every command does alike: lay out its help, and start quickly."""

import gc
from importlib import import_module
from typing import Any

from typer.core import TyperCommand


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [str(param.metavar) for param in self.params if param.param_type_name == "argument"]
        return [*arguments, "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """List arguments without their Python types, and options under their own headings."""
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        param: Any
        for param in self.get_params(ctx):
            if param.param_type_name == "argument":
                sections["Arguments"].append((param.metavar, param.help))
            else:
                sections.setdefault(param.rich_help_panel or "Options", []).append(param.get_help_record(ctx))
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)

    def invoke(self, ctx: Any) -> Any:
        # Imports make a million objects that last. Searching them for garbage would take a fifth of a short run.
        gc.disable()
        try:
            import_module("posteriori.estimators.model")
        finally:
            gc.freeze()
            gc.enable()
        return super().invoke(ctx)
