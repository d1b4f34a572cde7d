"""Attribution beside Captum's, on the same model and rows."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from captum.attr import InputXGradient, IntegratedGradients
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import cuetrace
from cuetrace.data.reading import read_examples
from cuetrace.models.internals.attribution import attribute_rows
from cuetrace.models.transformers.classifier import Classifier
from cuetrace.models.transformers.encoding import Encoder
from cuetrace.models.transformers.runs import saved_checkpoints

FILES = {"SST-2": "sst2/dev.tsv", "IMDb": "imdb_counterfactual/orig/test.tsv"}
MAX_LENGTH = 512
CONVERGED_STEPS = 200


class Contest:
    """Both sides get the model as it loads, and are timed from the texts to the scores."""

    def __init__(self, data: Path, run: Path, name: str, rows: int) -> None:
        checkpoint = saved_checkpoints(run)[-1]
        self.model = AutoModelForSequenceClassification.from_pretrained(checkpoint)
        self.model.eval()
        self.tokenizer = AutoTokenizer.from_pretrained(checkpoint)
        examples = read_examples(cuetrace.Data(data / FILES[name]), "eval")
        examples = examples.take(np.random.default_rng(0).permutation(len(examples))[:rows])
        self.texts = [text for (text,) in examples.inputs]
        self.labels = [sorted(set(examples.labels)).index(label) for label in examples.labels]
        self.lengths = [self._encode([row])["input_ids"].shape[1] for row in range(rows)]
        self.title = f"{rows} {name} rows of {np.mean(self.lengths):.0f} tokens on average"
        self.captum(1, rows=1)  # the first pass maps the weights in
        self.classifier, self.checking = timed(
            lambda: Classifier(self.model, Encoder(self.tokenizer, MAX_LENGTH), name)
        )

    def ours(self, rows: int | None = None, method="grad_x_input", steps=None) -> list:
        inputs = [(text,) for text in self.texts[:rows]]
        targets = np.eye(2, dtype=bool)[self.labels[:rows]]
        return attribute_rows(self.classifier, inputs, targets, method, steps)

    def captum(self, size: int, *, by_length: bool = False, rows: int | None = None) -> list:
        order = np.argsort(self.lengths) if by_length else np.arange(len(self.texts))[:rows]
        scores = {}
        for start in range(0, len(order), size):
            part = order[start : start + size].tolist()
            batch = self._encode(part)
            found = InputXGradient(self._logits).attribute(
                self._embed(batch["input_ids"]).requires_grad_(),
                target=[self.labels[row] for row in part],
                additional_forward_args=batch["attention_mask"],
            )
            for row, own in zip(part, found.detach().sum(-1).numpy(), strict=True):
                scores[row] = own[: self.lengths[row]]
        return [scores[row] for row in sorted(scores)]

    def captum_integrated(self) -> list:
        """One row at a time, so that its 50 steps make a batch with no padding."""
        results = []
        for row, label in enumerate(self.labels):
            batch = self._encode([row])
            blank = batch["input_ids"].clone()
            blank[:, 1:-1] = self.tokenizer.pad_token_id
            scores, error = IntegratedGradients(self._logits).attribute(
                self._embed(batch["input_ids"]),
                self._embed(blank),
                target=label,
                additional_forward_args=batch["attention_mask"],
                return_convergence_delta=True,
            )
            results.append((scores.detach().sum(-1)[0].numpy(), error.item()))
        return results

    def _encode(self, rows: list[int]):
        texts = [self.texts[row] for row in rows]
        return self.tokenizer(
            texts, padding=True, truncation=True, max_length=MAX_LENGTH, return_tensors="pt"
        )

    def _embed(self, ids: torch.Tensor) -> torch.Tensor:
        return self.model.get_input_embeddings()(ids)

    def _logits(self, embeddings: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.model(inputs_embeds=embeddings, attention_mask=mask).logits


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def attribution(data: Path, run: Path) -> Iterator[str]:
    for name, rows, rounds in (("SST-2", 256, 3), ("IMDb", 64, 1)):
        contest = Contest(data, run, name, rows)
        ways = {
            "cuetrace": lambda contest=contest: [row.scores for row in contest.ours()],
            "Captum, batches of 32": partial(contest.captum, 32),
            "Captum, batches of 32, sorted": partial(contest.captum, 32, by_length=True),
        }
        results = [{way: timed(work) for way, work in ways.items()} for _ in range(rounds)]
        results[0]["Captum, one row at a time"] = timed(partial(contest.captum, 1))
        seconds = {way: np.median([r[way][1] for r in results if way in r]) for way in results[0]}
        yield f"Gradient times input, {contest.title}"
        checked = seconds["cuetrace"] + contest.checking
        yield f"  cuetrace's checks, once as a model loads: {contest.checking:.1f} s"
        for way, (scores, _) in results[0].items():
            gap = np.abs(np.concatenate(scores) - np.concatenate(results[0]["cuetrace"][0])).max()
            yield (
                f"  {way}: {seconds[way]:.1f} s, {seconds[way] / seconds['cuetrace']:.2f} times, "
                f"{seconds[way] / checked:.2f} with the checks, scores within {gap:.0e}"
            )


def integrated_gradients(data: Path, run: Path) -> Iterator[str]:
    """The completeness error can be small by luck, so a few rows are also run to convergence."""
    for name, rows, converged in (("SST-2", 32, 8), ("IMDb", 3, 0)):
        contest = Contest(data, run, name, rows)
        integrate = partial(contest.ours, method="integrated_gradients")
        ours, seconds = timed(integrate)
        ways = {
            "cuetrace": ([(row.scores, row.completeness_error) for row in ours], seconds),
            "Captum": timed(contest.captum_integrated),
        }
        truth = integrate(converged, steps=CONVERGED_STEPS) if converged else []
        yield f"Integrated gradients, {contest.title}"
        if truth:
            error = np.mean([abs(row.completeness_error) for row in truth])
            yield f"  {CONVERGED_STEPS} steps on {converged} rows: completeness error {error:.4f}"
        for way, (found, own) in ways.items():
            errors = np.abs([error for _, error in found])
            gaps = [np.abs(s - t.scores).sum() for (s, _), t in zip(found, truth, strict=False)]
            yield (
                f"  {way}: {own:.1f} s, {own / seconds:.2f} times, completeness error "
                f"{errors.mean():.4f} (at most {errors.max():.4f})"
                + (f", tokens' error {np.mean(gaps):.4f}" if gaps else "")
            )
