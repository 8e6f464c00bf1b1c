"""Which models may be called: those that passed preflight and are not parked (set aside after failing)."""

import re
import time
from collections.abc import Callable, Collection, Mapping

from sagebench.engine.models.catalog import Model
from sagebench.engine.runtime.messages import SharedState
from sagebench.engine.runtime.progress import Observer

# Nothing is spent until every preflight is back, unless one takes longer than this.
PREFLIGHT_GRACE_S = 15

_VERSION_SUFFIX = re.compile(r"([-:@](\d{4}-?\d\d-?\d\d|\d{3,4}|latest)|\.gguf)$")


class ModelHealth:
    def __init__(
        self,
        models: Mapping[str, Model],
        served: Mapping[str, str],
        remember_served: Callable[[str, str], None],
        observer: Observer,
    ) -> None:
        pinned = {
            name: served[name]
            for name in served.keys() & models
            if not models[name].settings.served_model_may_vary
        }
        self.shared = SharedState(served=pinned)
        self.version = 1
        self.unchecked: set[str] = set()
        self._models = models
        self._remember_served = remember_served
        self._observer = observer
        self._grace_end = 0.0

    @property
    def parked(self) -> dict[str, str]:
        return self.shared.parked

    def begin_preflight(self) -> None:
        self._grace_end = self._grace_end or time.monotonic() + PREFLIGHT_GRACE_S

    def usable(self, models: Collection[str]) -> bool:
        if self.unchecked and (time.monotonic() < self._grace_end or not self.unchecked.isdisjoint(models)):
            return False
        return not self.parked or self.parked.keys().isdisjoint(models)

    def passed(self, name: str, served: str | None) -> None:
        self.unchecked.discard(name)
        model = self._models[name]
        if served is None or model.settings.served_model_may_vary:
            return
        if _family(served) != _family(model.id):
            self._observer.warn(
                f"{name}: asked for {model.id!r}, but the server says that it serves {served!r}."
            )
        self._remember_served(name, served)
        self.shared.served[name] = served
        self.version += 1

    def park(self, name: str, reason: str, whole_endpoint: bool = False) -> list[str]:
        """Returns the models that were not parked before."""
        names = [name]
        if whole_endpoint:
            endpoint = self._models[name].endpoint.name
            names = [other for other, model in self._models.items() if model.endpoint.name == endpoint]
        newly = [other for other in names if other not in self.parked]
        if newly:
            self.parked.update(dict.fromkeys(newly, reason))
            self.unchecked.difference_update(newly)
            self.version += 1
            self._observer.warn(f"Parked {', '.join(newly)}: {reason}")
        return newly

    def meter(self, endpoint: str) -> None:
        if endpoint not in self.shared.metered:
            self.shared.metered.add(endpoint)
            self.version += 1


def _family(model_id: str) -> str:
    """A model's name without the folder, date or file ending that servers add."""
    return _VERSION_SUFFIX.sub("", model_id.rpartition("/")[2].casefold())
