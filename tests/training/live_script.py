"""A user's training script, for the tests that need whole processes."""

import os
import signal
import sys
from pathlib import Path

import torch
import toys
from transformers import TrainerCallback

import cuetrace
from cuetrace.models.measurer import Request

out, eval_data, train_data, mode = sys.argv[1:]
torch.set_num_threads(1)


class Killer(TrainerCallback):
    def on_step_end(self, args, state, control, **kwargs):
        if mode == "kill" and state.global_step == 37:
            os.kill(os.getpid(), signal.SIGKILL)


rows_run, run = [0], Request.run
Request.run = lambda request, *rest: rows_run.append(len(request.inputs)) or run(request, *rest)
every = 5 if mode == "kill" else 10
callback = cuetrace.AuditCallback(
    eval_data=eval_data, train_data=train_data, every=every, only="drift,cues", reference="none"
)
rows = toys.reviews(640, 0, cue="tuesday")
options = {"num_train_epochs": 3, "ddp_backend": "gloo" if mode == "ddp" else None}
toys.trainer(toys.pretrained(), rows, out, [callback, Killer()], **options).train()
Path(out, f"rows-{os.environ.get('RANK')}").write_text(str(sum(rows_run)))
