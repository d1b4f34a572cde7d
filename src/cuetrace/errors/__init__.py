"""The causes of a model's wrong answers: cues without which those rows come right."""
