"""Warnings about how a model was loaded and run, and about what had to be guessed."""

MODEL_WARNINGS = {
    "guessed_length": "The length is a guess: {origin}.",
    "better_length": "Texts were cut at {used} tokens, which is a guess: {origin}. On {rows:,} "
    "eval rows the model scores {now:.0%} at that length and {could:.0%} at {length}. Pass the "
    "length that training used, as in --max-length {length}.",
    "better_threshold": "The decision threshold of 0.5 is a guess. Balanced accuracy is {now:.0%} "
    "there and {could:.0%} with --decision-threshold {threshold}. If the model is used with a "
    "threshold of its own, pass that, since every finding rests on its answers.",
    "label_outside_data": "The model has labels that no eval row has ({labels:and}), and its "
    "config has no problem_type, so it is a guess that it gives each text one label."
    "{differs:if  It scores {now:.0%}, and {could:.0%} among the data's own labels.} If its head "
    "is multi-label, these findings may not hold: pass --multi-label. If it is not, "
    "set problem_type to single_label_classification in its config.",
    "several_labels": "The model was taken to give each text one label, which is a guess. On "
    "{share:.0%} of the eval rows its outputs are high for several labels or for none, as those "
    "of a multi-label head are. If it is one, these findings do not hold: pass --multi-label.",
    "sigmoid_each": "Each of the model's outputs has been through a sigmoid, as in a "
    "multi-label head. Unless --multi-label was given, the highest was taken as its answer.",
    "noisy": "The model answers unevenly: {share:.0%} of its answers change when only a space is "
    "added. Each cue was held against a control with the same noise, so weak ones may be missed. "
    "A temperature of 0, or a fixed seed, gives a sharper audit.",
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
    "undrawn": "The charts could not be drawn: {fault}. The verdict, summary.json and the page's "
    "text are written. A limit on address space (ulimit -v) is the usual cause; without one, "
    "this draws them: {again}",
}
