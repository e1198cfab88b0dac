"""Logs on stderr: lines for a person at a terminal, JSON for everything else."""

import logging
import sys

import structlog

from memd.streams.loop import where


def log_as_service() -> None:
    """Send memd's lines, and its libraries' warnings, to stderr in one format."""
    render: structlog.typing.Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        # Values are shown as literals, so that a name cannot carry an escape sequence.
        render = structlog.dev.ConsoleRenderer(repr_native_str=True)
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.processors.add_log_level,
                structlog.processors.TimeStamper("iso"),
                _without_exception,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                render,
            ]
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("memd").setLevel(logging.INFO)
    logging.captureWarnings(True)
    structlog.configure(
        processors=[structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )


def log_as_library() -> None:
    """Hand memd's lines to the program's `logging`: structlog's default is to print to stdout."""
    find_logger = structlog.stdlib.LoggerFactory(ignore_frame_names=[__name__])

    def logger_for(*arguments: str) -> object:
        logger = find_logger(*arguments)
        return logger if logger.name.startswith("memd.") else structlog.PrintLogger()

    if not structlog.is_configured():
        structlog.configure(logger_factory=logger_for)


def _without_exception(
    _logger: object, _level: str, line: structlog.typing.EventDict
) -> structlog.typing.EventDict:
    """An exception's own message may quote a turn, so only its kind and place are kept."""
    if raised := line.pop("exc_info", None):
        line.update(error=type(raised[1]).__name__, trace=where(raised[1]))
    return line
