"""Agents that need no model: reference points for a leaderboard."""
