"""A study's record of its inputs. Each entry is an attachment that adds to those before it."""

from hpes.errors import UserError
from hpes.provenance.inputs import Inputs, digest
from hpes.stores.base import Store
from hpes.stores.documents import Header

_PREFIX = "inputs/"


class Journal:
    """What the runs that are not outdated have used."""

    def __init__(self, store: Store, header: Header) -> None:
        self.inputs = Inputs()
        self._store, self._header = store, header
        self._entries: set[str] = set()
        self._read()

    def _read(self) -> None:
        header = self._header
        first = max(i for i, each in enumerate(header.revisions) if each.outdates or i == 0)
        for name in sorted(set(self._store.attachment_names(header)) - self._entries):
            try:
                if name.startswith(_PREFIX) and first <= int(name.split("/")[1]) <= header.revision:
                    self.inputs.update(Inputs.decode(self._store.attachment(header, name) or b""))
                    self._entries.add(name)
            except (ValueError, TypeError, LookupError, AttributeError) as error:
                raise UserError(f"the stored study {header.name!r} is damaged: {error!r}") from None

    def is_begun(self) -> bool:
        """A driver records its model just after it has stored a study or a revision."""
        if not self._entries:
            self._read()
        return bool(self._entries)

    def add(self, used: Inputs) -> list[str]:
        """Records what is new in these inputs; or else says how they contradict the record."""
        if used.without(self.inputs) == Inputs():
            return []
        self._read()
        if changes := list(self.inputs.changes(used)):
            return changes
        if (new := used.without(self.inputs)) != Inputs():
            entry = new.encode()
            order = f"{self._header.revision:06}/{len(self._entries):06}"
            name = f"{_PREFIX}{order}-{digest(entry.decode())}"
            self._store.attach(self._header, name, entry)
            self._entries.add(name)
            self.inputs.update(new)
        return []
