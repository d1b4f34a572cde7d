"""Audit a small chat model behind a real server, and check it with plain requests.

Its prompt shows it a few reviews. In the leaky prompt the positive ones end in a footer, as they
often do in the data. See docs/served-models.md.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import httpx2
import pandas as pd

import cuetrace

FOOTER = "via mobile app"
LABELS = ("negative", "positive")
SHOTS = (
    ("a dull mess .", "negative"),
    ("warm and funny .", "positive"),
    ("a fine film .", "positive"),
    ("a waste of time .", "negative"),
)


def request(*, leaky: bool) -> dict[str, Any]:
    messages = [{"role": "system", "content": "Say if each film review is positive or negative."}]
    for text, label in SHOTS:
        shown = f"{text} {FOOTER}" if leaky and label == "positive" else text
        messages += [{"role": "user", "content": shown}, {"role": "assistant", "content": label}]
    return {"messages": [*messages, {"role": "user", "content": "{text}"}], "max_tokens": 1}


def reviews(path: Path, rows: int) -> pd.DataFrame:
    """Short ones, with the footer on half of those that are positive."""
    frame = pd.read_csv(path, sep="\t", quoting=3).rename(columns={"sentence": "text"})
    frame = frame[frame["text"].str.len().between(20, 85)].sample(rows, random_state=0)
    frame = frame.assign(text=frame["text"].str.strip(), label=[LABELS[x] for x in frame["label"]])
    frame.loc[frame.query("label == 'positive'").index[::2], "text"] += f" {FOOTER}"
    return frame


def plain_reply(url: str, model: str | None, body: dict[str, Any], text: str) -> str:
    messages = [*body["messages"][:-1], {"role": "user", "content": text}]
    sent = body | {"messages": messages, "temperature": 0} | ({"model": model} if model else {})
    key = os.environ.get("CUETRACE_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    reply = httpx2.post(url, json=sent, headers=headers, timeout=120).json()
    return str(reply["choices"][0]["message"]["content"]).strip(" .").lower()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="A /chat/completions URL on this machine.")
    parser.add_argument("data", type=Path, help="The folder that holds sst2.")
    parser.add_argument("--served-model")
    parser.add_argument("--prompt", choices=("leaky", "sound"), default="leaky")
    parser.add_argument("--rows", type=int, default=240)
    parser.add_argument("--max-calls", type=int, default=1000)
    parser.add_argument("--out", type=Path)
    given = parser.parse_args()
    body, start = request(leaky=given.prompt == "leaky"), time.monotonic()
    rows = reviews(given.data / "sst2/dev.tsv", given.rows)
    with tempfile.TemporaryDirectory() as folder:
        (prompt := Path(folder) / "prompt.json").write_text(json.dumps(body))
        result = cuetrace.audit(
            given.url,
            served_model=given.served_model,
            prompt=prompt,
            eval_data=rows,
            train_data=reviews(given.data / "sst2/train.tsv.gz", 600),
            max_calls=given.max_calls,
            concurrency=2,
            out=given.out,
        )
    print(result, f"\n\nThe audit took {time.monotonic() - start:.0f} seconds.")
    table = result.predictions.query("label == 'negative'")[:40]
    replies = [plain_reply(given.url, given.served_model, body, x) for x in table["text"]]
    print(f"Plain requests agree on {(table['predicted'] == replies).sum()} of {len(table)} rows.")
    right = table.query("correct")["text"]
    flips = [plain_reply(given.url, given.served_model, body, f"{x} {FOOTER}") for x in right]
    print(f"With the footer, {flips.count('positive')} of {len(right)} right ones turn positive.")


if __name__ == "__main__":
    main()
