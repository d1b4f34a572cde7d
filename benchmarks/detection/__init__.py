"""Does an audit find planted cues, and leave unplanted runs alone? See docs/detection.md."""
