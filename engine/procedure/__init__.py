"""Procedure graphs: the scenario file, its checker, its routes and the rule engine."""
