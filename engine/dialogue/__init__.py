"""One dialogue: holding it, judging it and scoring it."""
