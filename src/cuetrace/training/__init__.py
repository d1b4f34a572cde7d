"""Fine-tuning, and audits of a model while it trains."""
