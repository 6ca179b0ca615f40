"""The R package's entry point."""

import atexit
import multiprocessing
import warnings
from typing import Any

from .._utils.errors import ConvergenceWarning, DataWarning, NoSolutionError, TooLargeError
from .._utils.language import use_language
from .._utils.worker_pool import stop_idle_workers
from .arguments import build_penalty
from .commands import COMMANDS
from .conversion import to_python, to_vector
from .r_serialization import deserialize_vector, serialize_vector
from .results import restore_result

# R's condition class is "glassostat_" and the first of these names that matches.
_CONDITION_TYPES: dict[type[BaseException], str] = {
    NoSolutionError: "no_solution_error",
    TooLargeError: "too_large_error",
    ValueError: "value_error",
    TypeError: "type_error",
    FileNotFoundError: "file_not_found_error",
    PermissionError: "permission_error",
    ImportError: "import_error",
    DataWarning: "data_warning",
    ConvergenceWarning: "convergence_warning",
    Warning: "python_warning",
    BaseException: "python_error",
}


def handle_request(request: bytearray, table: bytearray | None = None) -> bytearray:
    """Run a serialised command. The reply has its value, its warnings and any error.

    `table` is the serialised `data` of the command's `inputs`.
    """
    reply: dict[str, Any] = {"value": None, "error": None}
    with warnings.catch_warnings(record=True) as caught, use_language("r"):
        warnings.simplefilter("always", UserWarning)
        try:
            arguments = to_python(deserialize_vector(request))
            if table:
                arguments["inputs"]["data"] = to_python(deserialize_vector(table))
            reply["value"] = to_vector(_run_command(arguments))
        except Exception as error:
            reply["error"] = _to_condition(error)
    reply["warnings"] = [_to_condition(warning.message) for warning in caught]
    return serialize_vector(to_vector(reply))


def stop_workers() -> None:
    """End any worker processes that are kept for the next call."""
    if not _has_workers():
        return
    stop_idle_workers()
    if _has_workers():  # joblib's own, after a call with n_jobs
        from joblib.externals.loky import get_reusable_executor

        get_reusable_executor(reuse=True).terminate(kill_workers=True)
    atexit._run_exitfuncs()  # noqa: SLF001 (these remove earlier workers' directories)


def _has_workers() -> bool:
    return any(child.name.startswith("Loky") for child in multiprocessing.active_children())


def _run_command(arguments: dict[str, Any]) -> Any:
    command = COMMANDS[arguments.pop("command")]
    stored_results = [arguments.pop("fit")] if "fit" in arguments else arguments.pop("fits", [])
    if arguments.get("penalty") is not None:
        arguments["penalty"] = build_penalty(arguments["penalty"])
    return command(*map(restore_result, stored_results), **arguments)


def _to_condition(error: Any) -> dict[str, str]:
    condition_type = next(name for cls, name in _CONDITION_TYPES.items() if isinstance(error, cls))
    return {"type": condition_type, "message": str(error)}
