"""What the command line calls the library's parameters, for messages. See ``runtime.mentions``."""

import shlex
from collections.abc import Mapping
from functools import cache

from typer.main import get_group

from posteriori.cli.app import app
from posteriori.cli.specs import ESTIMATORS, family_text

# Any other parameter has the flag of its own name, if a command has such a flag.
_FLAGS = {
    "y": "--target",
    "sample_weight": "--weight",
    "n_jobs": "--jobs",
    "columns": "--column",
    "costs": "--cost",
    "groups": "--group",
    "toward": "--reasons-toward",
    "types": "--type",
}
_SWITCHES: dict[tuple[str, object], str] = {
    ("header", False): "--no-header",
    ("header", True): "--header",
    ("quotes", False): "--no-quotes",
    ("day_first", False): "--month-first",
}
_COMMANDS = {
    "partial_fit": "posteriori update",
    "refit": "posteriori update --refit",
    "forget": "posteriori update --forget",
    "merge": "posteriori merge",
    "cross_validate": "posteriori cv",
    "summary": "posteriori show",
    "families_": "posteriori show --json",
    "to_sql": "posteriori sql",
    "to_onnx": "posteriori onnx",
}


def as_flag(name: str, value: object) -> str | None:
    """The words to type for a parameter and its value, or None if it can only be set inside ``--model``."""
    parameter = name.rpartition(".")[2]
    models = {class_name: model for model, class_name in ESTIMATORS.items()}
    if parameter in models:
        return f"--model {models[parameter]}"
    if parameter in _COMMANDS:
        return _COMMANDS[parameter]
    flag = _FLAGS.get(parameter, "--" + parameter.replace("_", "-"))
    if flag not in _all_flags():
        return None
    if isinstance(value, bool):
        return _SWITCHES.get((parameter, value), flag)
    if value is ...:
        return flag
    if isinstance(value, Mapping):
        return " ".join(_for_column(flag, column, setting) for column, setting in value.items())
    values = value if isinstance(value, list | tuple) else [value]
    return " ".join(f"{flag} {shlex.quote(str(item))}" for item in values)


def _for_column(flag: str, column: object, setting: object) -> str:
    if setting == "drop":
        return f"--drop {shlex.quote(str(column))}"
    text = setting if isinstance(setting, str | int | float) else family_text(setting)
    return f"{flag} {shlex.quote(f'{column}={text}')}"


@cache
def _all_flags() -> set[str]:
    commands = get_group(app).commands.values()
    return {flag for command in commands for param in command.params for flag in param.opts}
