"""Deciding what runs next, within limits and budget. Knows nothing of where it runs."""
