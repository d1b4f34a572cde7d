"""Warnings about how a model was loaded and run."""

MODEL_WARNINGS = {
    "sigmoid_each": "Each of the model's outputs has been through a sigmoid, as in a "
    "multi-label head. Unless --multi-label was given, the highest was taken as its answer.",
    "adapter": "An adapter does not record its kind of head or how its base was loaded. The guess "
    "is one label a text{plain_base:if , on the base at full precision. If it was trained on a "
    "quantised base, as in QLoRA, its answers may differ: save that base and pass it as --base}.",
    "borrowed_labels": "The label names {labels:quoted} are a guess: they are the base's, and the "
    "adapter's head may have been trained in another order. Saving the trained model's "
    "config.json beside the adapter settles that.",
    "virtual_tokens": "The adapter adds virtual tokens (prompt or prefix tuning). The answers and "
    "attributions include them, but hidden states cannot be read with them.",
    "added_inputs": "The model hands its backbone {names:and}. Layer probes run the backbone "
    "without that, so their states may differ from those that the head reads.",
    "sliding_window": "The model was set to read long texts in sliding windows. Here each text is "
    "cut to its first window, so answers on long texts may differ.",
    "no_offsets": "{tokenizer} does not say which characters a token covers, so tokens were "
    "matched to the text by their spelling. Highlights and attribution on cues are approximate.",
    "rebuilt_itself": "The model swapped some of its own layers when given a short text, as "
    "BigBird does for full attention, and was measured that way. Its answers on long texts may "
    "differ from those of a fresh copy.",
    "slow_path": "A faster way to run this model did not match its plain forward pass and was "
    "dropped, which costs time and changes no result.{padding:if  Rows were not padded.}"
    "{skipping:if  Tokens that the head does not read were not skipped.}"
    "{onednn:if  The oneDNN kernel was not used.}",
    "incomplete": "Integrated gradients are far from complete at {checkpoint}: a row's scores miss "
    "the logit's rise by {error:.2f} on average, where that rise is {rise:.2f}. Drift and "
    "attribution rest on those scores. Give --ig-steps more steps, or leave it out.",
}
# Each of these means that the answers may not be the served model's, so no verdict is given.
MODEL_DOUBTS: dict[str, str] = {}
