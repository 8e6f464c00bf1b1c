"""Judging and scoring a transcript."""
