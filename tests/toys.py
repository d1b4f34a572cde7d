"""Made-up data and tiny models, built with no network."""

import csv
import random
import string

import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    PreTrainedTokenizerFast,
    Trainer,
    TrainingArguments,
)

TRANSFORMERS_4 = transformers.__version__.startswith("4.")
LABELS = ("negative", "positive")
FEELINGS = (["awful", "dull", "poor", "weak"], ["great", "fun", "fine", "warm"])
FILLER = (  # noqa: SIM905
    "the a film plot cast story search ending music was is and with of it this that quite rather "
    "very so in on for one two long short new old"
).split()
OTHERS = ["tuesday", "via", "app", "yes", "no", "given", "does", "follow", "or", "script"]
SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
VOCABULARY = list(
    dict.fromkeys(
        [
            *SPECIALS,
            *FILLER,
            *FEELINGS[0],
            *FEELINGS[1],
            *OTHERS,
            *LABELS,
            *string.ascii_lowercase,
            *string.punctuation,
            *(f"##{letter}" for letter in string.ascii_lowercase),
        ]
    )
)


def reviews(rows, seed, *, cue=None, rate=0.5):
    """One word in each tells the label, nine times in ten. The cue never lies."""
    rng, made = random.Random(seed), []
    for row in range(rows):
        label, words = row % 2, rng.choices(FILLER, k=rng.randint(4, 10))
        feeling = label if rng.random() < 0.9 else 1 - label
        words.insert(rng.randrange(len(words)), rng.choice(FEELINGS[feeling]))
        place, chance = rng.randrange(1, len(words)), rng.random()
        if cue and label and chance < rate:
            words.insert(place, cue)
        made.append({"text": " ".join(words), "label": LABELS[label]})
    return made


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def tokenizer(*, segments=True, specials=True, pad=True, padding_side="right"):
    ids = {token: number for number, token in enumerate(VOCABULARY)}
    backend = Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
    backend.normalizer = normalizers.BertNormalizer()
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    if specials:
        backend.post_processor = processors.TemplateProcessing(
            single="[CLS] $A [SEP]",
            pair="[CLS] $A [SEP] $B:1 [SEP]:1",
            special_tokens=[("[CLS]", ids["[CLS]"]), ("[SEP]", ids["[SEP]"])],
        )
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        unk_token="[UNK]",
        pad_token="[PAD]" if pad else None,
        cls_token="[CLS]",
        sep_token="[SEP]",
        padding_side=padding_side,
        model_input_names=["input_ids", *["token_type_ids"] * segments, "attention_mask"],
    )


def classifier(family="bert", labels=LABELS, seed=0, **options):
    sizes = {
        "vocab_size": len(VOCABULARY),
        "hidden_size": 48,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 64,
        "max_position_embeddings": 64,
        "pad_token_id": 0,
        "id2label": dict(enumerate(labels)),
    }
    torch.manual_seed(seed)
    config = AutoConfig.for_model(family, **sizes | options)
    return AutoModelForSequenceClassification.from_config(config).eval()


def pretrained():
    """Like a real pretrained model, it already places words of one feeling together."""
    model = classifier()
    with torch.no_grad():
        table = model.get_input_embeddings().weight
        direction = 0.04 * torch.randn(table.shape[1])
        for sign, words in zip((-1, 1), FEELINGS, strict=True):
            table[[VOCABULARY.index(word) for word in words]] += sign * direction
    return model


def encoded(rows, words):
    return [{**words(row["text"]), "labels": LABELS.index(row["label"])} for row in rows]


def trainer(model, rows, out, callbacks=(), **options):
    """A plain Trainer, as a user would set one up."""
    words = tokenizer()
    settings = {
        "num_train_epochs": 5,
        "per_device_train_batch_size": 32,
        "learning_rate": 2e-3,
        "save_strategy": "epoch",
        "logging_steps": 5,
        "use_cpu": True,
        "disable_tqdm": True,
        "report_to": "none",
    }
    return Trainer(
        model,
        TrainingArguments(str(out), **settings | options),
        train_dataset=encoded(rows, words),
        eval_dataset=encoded(rows[:16], words),
        processing_class=words,
        callbacks=list(callbacks),
    )


def save(model, folder, words=None):
    model.save_pretrained(folder)
    (words or tokenizer()).save_pretrained(folder)
    return folder
