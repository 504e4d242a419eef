"""The command that compiles the kernels ahead of their use."""

from posteriori.cli.console import say
from posteriori.cli.modelling import import_estimators
from posteriori.cli.waiting import progress
from posteriori.runtime.errors import ParameterError


def compile() -> None:
    """Compile every kernel now, so that no later run waits for that.

    Run it when building an image, or after installing for several users, on the kind of processor that will be
    used. The kernels are kept in the package's folder, or where NUMBA_CACHE_DIR says.

    \b
    Example:
      posteriori compile
    """
    import_estimators()
    from posteriori.cli.rehearsal import jobs, run_quietly
    from posteriori.runtime.kernel_cache import writable_folder

    folder = writable_folder()
    if folder is None:
        raise ParameterError(
            "There is nowhere to keep the kernels. Set NUMBA_CACHE_DIR to a writable folder."
        )
    for purpose, job in jobs():
        with progress(f"Preparing for {purpose}"):
            run_quietly(job)
    say(f"The kernels are compiled, and kept in {folder}.")
