"""The names of the built-in agents, and the roles that they can play."""

PREFIX = "builtin/"
SCRIPTED_USER = "builtin/scripted"
HEURISTIC_JUDGE = "builtin/judge"
ORACLE = "builtin/oracle"

BUILTINS = {
    "user": (SCRIPTED_USER,),
    "service": (ORACLE, "builtin/keyword", "builtin/appeaser", "builtin/random"),
    "judge": (HEURISTIC_JUDGE,),
}


def is_builtin(name: str) -> bool:
    return name.startswith(PREFIX)
