"""A simulation saved to a file, from which the same network carries on exactly."""

from dataclasses import dataclass
from typing import Any

import nengo
from nengo.builder import Model

from hpes.engine.building import Origins
from hpes.engine.files import archives
from hpes.engine.files.archives import Arrays, StrPath
from hpes.engine.files.fingerprints import difference, fingerprint
from hpes.engine.files.snapshots import owner_of
from hpes.errors import UserError

KIND = "hpes checkpoint"
VERSION = 1


def save(
    path: StrPath, model: Model, origins: Origins, settings: dict[str, Any], state: Arrays
) -> None:
    objects = {
        place: {"name": str(obj), "facts": fingerprint(model, origins, obj)}
        for obj, place in origins.paths.items()
    }
    header = {"settings": settings, "network_seed": int(model.seeds[model.toplevel])}
    archives.write(path, KIND, VERSION, header | {"objects": objects}, state)


@dataclass
class Checkpoint:
    path: StrPath
    settings: dict[str, Any]
    network_seed: int
    objects: dict[str, dict[str, Any]]
    state: Arrays

    @classmethod
    def load(cls, path: StrPath) -> Checkpoint:
        header, state = archives.read(path, KIND, VERSION)
        return cls(path, header["settings"], header["network_seed"], header["objects"], state)

    def match(self, model: Model, origins: Origins) -> set[str]:
        """Refuses another network. Returns the probes and nodes that changed, and so start anew."""
        places = set(origins.paths.values())
        for place, saved in self.objects.items():
            if place not in places and "probes[" not in place:
                raise self.refusal(f"{saved['name']} ({place}) is gone")

        changed = set()
        ensembles_first = sorted(origins.paths, key=lambda o: not isinstance(o, nengo.Ensemble))
        for obj in ensembles_first:
            place, facts = origins.paths[obj], fingerprint(model, origins, obj)
            saved = self.objects[place]["facts"] if place in self.objects else {}
            if (reason := difference(saved, facts)) is None:
                continue
            same_sizes = all(saved.get(size) == facts.get(size) for size in ("size_in", "size_out"))
            if not (isinstance(obj, nengo.Probe) or (isinstance(obj, nengo.Node) and same_sizes)):
                raise self.refusal(f"{origins.describe(obj)}: {reason if saved else 'it is new'}")
            changed.add(place)
        self.state = {k: v for k, v in self.state.items() if owner_of(k) not in changed}
        return changed

    def refusal(self, reason: str) -> UserError:
        return UserError(f"{self.path} was saved from a different network. {reason}.")
