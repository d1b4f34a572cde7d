"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def flag(name: str, metavar: str | None, text: str, panel: str | None = None, **more: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel, **more)


DATA = "Data. Each applies to every dataset, or to one as NAME:VALUE"
CUES = "Cues"
EFFORT = "Effort"
MODEL = "Model"
OUTPUT = "Output"

Many = list[str] | None

Text = Annotated[Many, flag("--text", "COL", "The text column.", DATA)]
Pair = Annotated[Many, flag("--pair", "COL", "The second text column of a pair.", DATA)]
Label = Annotated[Many, flag("--label", "COL", "The label column.", DATA)]
Group = Annotated[Many, flag("--group", "COL", "Break accuracy down by this column.", DATA)]
Where = Annotated[
    Many, flag("--where", "COL=VALUE", "Keep such rows; COL!=VALUE drops them.", DATA)
]
LabelMap = Annotated[
    Many, flag("--label-map", "FILE=MODEL,...", "Match the file's labels to the model's.", DATA)
]
LabelNames = Annotated[Many, flag("--label-names", "A,B,...", "Names for labels 0, 1, ...", DATA)]
Encoding = Annotated[Many, flag("--encoding", "NAME", "A text file's encoding.", DATA)]
Challenge = Annotated[
    Many, flag("--challenge", "[NAME=]DATA", "Rows built to mislead. Can be repeated.")
]
Cue = Annotated[Many, flag("--cue", "TEXT", "Track this phrase. Can be repeated.", CUES)]
Device = Annotated[
    str | None,
    flag("--device", "D", "cpu, cuda, cuda:N or mps. Default: the best there is.", MODEL),
]
TrustRemoteCode = Annotated[
    bool, flag("--trust-remote-code", None, "Run code that comes with the model.", MODEL)
]
Seed = Annotated[int, flag("--seed", "N", "Seeds every random choice.")]
Json = Annotated[bool, flag("--json", None, "Print JSON alone on stdout.", OUTPUT)]
Quiet = Annotated[bool, flag("--quiet", None, "Print no progress.", OUTPUT)]
AuditPath = Annotated[Path, typer.Argument(metavar="AUDIT", help="An audit folder.")]
NewFile = Annotated[Path, flag("--out", "FILE", "The file to write. It must not exist.")]
Ray = Annotated[str | None, flag("--ray", "local|ADDRESS", "Spread the work over Ray.", EFFORT)]
RayCpus = Annotated[
    float | None, flag("--ray-cpus", "N", "CPUs for each task. Default: 1.", EFFORT)
]
RayGpus = Annotated[
    float | None,
    flag("--ray-gpus", "N", "GPUs for each task. Default: 1 if there are any.", EFFORT),
]
