"""Calling models: endpoints, wire protocols, retries and prices."""
