"""From every finder's nominees to the few cues that get a trial."""
