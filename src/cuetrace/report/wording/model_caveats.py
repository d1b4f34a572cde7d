"""Warnings about how a model was loaded and run."""

LAYOUTS = {
    "pair": "as two texts with a separator between them",
    "plain": "as one text with the end token after it, as TRL reads pairs of plain texts",
    "chat": "through the chat template",
}
MODEL_WARNINGS = {
    "layout": "The model was given each prompt and answer {used}.{has_template:if  If it was "
    "trained on chats, give the pairs as lists of messages, and its chat template is used.}",
    "sigmoid_each": "Each of the model's outputs has been through a sigmoid, and the data has one "
    "label a row, so the highest was taken as its answer. If each label is served on its own, pass "
    "--multi-label.",
    "served_as_chat": "The pairs are plain texts, and each was sent as a chat, for the server to "
    "put through the model's chat template. If training joined them in another way, give that as "
    "a --prompt file with {{prompt}} and {{answer}}.",
    "adapter": "An adapter does not record its kind of head or how its base was loaded. The guess "
    "is one label a text{plain_base:if , on the base at full precision. If it was trained on a "
    "quantised base, as in QLoRA, its answers may differ: save that base and pass it as --base}.",
    "borrowed_labels": "The label names {labels:quoted} are a guess: they are the base's, and the "
    "adapter's head may have been trained in another order. Saving the trained model's "
    "config.json beside the adapter settles that.",
    "virtual_tokens": "The adapter adds virtual tokens (prompt or prefix tuning). The answers and "
    "attributions include them, but hidden states cannot be read with them.",
    "no_offsets": "{tokenizer} does not say which characters a token covers, so tokens were "
    "matched to the text by their spelling. Highlights and attribution on cues are approximate.",
    "slow_path": "A faster way to run this model did not match its plain forward pass and was "
    "dropped, which costs time and changes no result.{padding:if  Rows were not padded.}"
    "{skipping:if  Tokens that the head does not read were not skipped.}"
    "{onednn:if  The oneDNN kernel was not used.}",
    "incomplete": "Integrated gradients are far from complete at {checkpoint}: a row's scores miss "
    "the logit's rise by {error:.2f} on average, where that rise is {rise:.2f}. Drift and "
    "attribution rest on those scores. Give --ig-steps more steps, or leave it out.",
}
# Each of these means that the answers may not be the served model's, so no verdict is given.
MODEL_DOUBTS = {
    "better_layout": "The model was given each prompt and answer {used}, and ranks {now:.0%} of "
    "{rows:,} eval pairs right. Read {other}, it ranks {could:.0%} right. Give the pairs as lists "
    "of messages if it was trained on chats, or else pass a function that calls it as you do.",
    "own_class": "The model was saved by the class {name}, which transformers does not have, and "
    "was loaded as the standard classifier, whose answers may differ. Load it with the class that "
    "serves it, and pass that module to cuetrace.audit, or to the command as FILE.py:NAME. If "
    "the class comes with the model and you trust it, pass --trust-remote-code.",
    "pad_token": "The adapter's head reads the last token that is not padding, and nothing records "
    "which token training padded with. Save the training tokenizer, or the trained model's "
    "config.json, beside the adapter.",
    "sliding_window": "The model was set to read long texts in sliding windows, and here each text "
    "is cut to its first window. Pass a function that calls its predict method or, if one window "
    "holds all that it reads of a text, give that length as --max-length.",
}
