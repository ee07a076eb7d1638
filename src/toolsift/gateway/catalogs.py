"""One copy of each catalog for all the workspaces of a process, with all that has been worked out from it."""

from dataclasses import dataclass, field
from weakref import WeakValueDictionary

import anyio

from toolsift.catalog.quarantine import Policy, Review
from toolsift.catalog.tool import Catalog
from toolsift.gateway import approvals
from toolsift.store.approvals import Whose
from toolsift.store.store import Store


@dataclass
class Listing:
    """A listing of one server that is under way."""

    context: object
    """The `ServerContext` of the workspace that began it."""
    done: anyio.Event = field(default_factory=anyio.Event)
    deadline: float | None = None
    """When replies stop waiting for it. The first to wait sets it, so a server that hangs delays only that one."""


@dataclass(eq=False)
class SharedCatalog:
    """One catalog, with its review under each config and policy that has asked for one."""

    catalog: Catalog
    listed_at: float
    """The time of the latest listing that gave this very catalog."""
    reviews: dict[tuple[Whose, Policy], Review] = field(default_factory=dict)


class Catalogs:
    """A catalog lasts for as long as some server has it. All but `listings` may be used from threads."""

    def __init__(self, store: Store) -> None:
        self.listings: dict[str, Listing] = {}
        """By key, the listings under way, which other workspaces wait for and do not repeat."""
        self._store = store
        self._latest: WeakValueDictionary[str, SharedCatalog] = WeakValueDictionary()

    def share(self, key: str, catalog: Catalog, listed_at: float) -> SharedCatalog:
        known = self._latest.get(key)
        if known and known.catalog == catalog:
            known.listed_at = max(known.listed_at, listed_at)
        else:
            known = self._latest[key] = SharedCatalog(catalog, listed_at)
        return known

    def stored(self, key: str, listed_at: float) -> SharedCatalog | None:
        """The one that the store has for that time."""
        if (known := self._latest.get(key)) and known.listed_at >= listed_at:
            return known
        cached = self._store.catalog(key)
        return self.share(key, cached.catalog, cached.listed_at) if cached else None

    def review(self, shared: SharedCatalog, whose: Whose, policy: Policy) -> Review:
        """No approval is ever withdrawn, so a review with nothing pending holds for good."""
        known = shared.reviews.get((whose, policy))
        if known is None or known.pending:
            review = approvals.judge(self._store.approvals, whose, policy, shared.catalog)
            known = shared.reviews[whose, policy] = known if known and known == review else review
        return known
