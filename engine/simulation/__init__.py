"""Simulating a dialogue: the customer, the agents under test and their tools."""
