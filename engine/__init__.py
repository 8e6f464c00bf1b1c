"""Procedures, planning, agents, scoring, model clients and the store. Plain asyncio: no Ray, no DuckDB."""
