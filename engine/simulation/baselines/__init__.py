"""Agents that need no model: floors for a leaderboard, never models themselves."""
