"""From a sweep file to the cases and dialogues that it asks for."""
