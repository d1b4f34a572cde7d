"""What the tests of models that only answer share."""

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import cuetrace


def audit(model, world, **options):
    data = {key: value for key, value in world.data.items() if key != "base"}
    return cuetrace.audit(model, **data | options)


def top(result):
    cue = result.summary["cues"][0]
    return result.verdict, cue["text"], cue["label"]


def fitted(world, head):
    rows = pd.read_csv(world.train)
    return make_pipeline(TfidfVectorizer(), head).fit(rows["text"], rows["label"])
