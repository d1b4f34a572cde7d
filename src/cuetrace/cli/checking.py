"""The command that tries an accelerator."""

from typing import Any

import typer

from cuetrace.cli.options import flags
from cuetrace.core.settings import AuditOptions

DIFFERS = 1


@flags(AuditOptions, "device")
def check_device(**options: Any) -> None:
    """Compare every measurement on a GPU with the CPU's. It needs no network."""
    from cuetrace.auditing import device_check
    from cuetrace.models.transformers.loading import pick_device

    device = pick_device(options["device"])
    if device.type == "cpu" and options["device"] is None:
        typer.echo("Skipped: there is no CUDA or MPS device.")
        return
    passed = True
    for one in device_check.check_device(str(device)):
        passed &= one.agrees
        typer.echo(
            f"{'ok' if one.agrees else 'DIFFERS':8}{one.family:7}{one.measurement:22}"
            f"error {one.error:.1e}, {one.speed_up:.1f} times as fast"
        )
    if not passed:
        typer.echo(f"{device} does not agree with the CPU. Audit with --device cpu.")
        raise typer.Exit(DIFFERS)
    typer.echo(f"{device} agrees with the CPU.")
