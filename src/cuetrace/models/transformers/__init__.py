"""Load a transformers model and its tokenizer exactly as they were trained."""
