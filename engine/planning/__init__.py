"""From a sweep file to the dialogues that it asks for."""
