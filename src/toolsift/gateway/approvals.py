"""Judge a server's catalog against the approvals in the store. These functions block."""

import logging
from dataclasses import replace
from functools import partial

from toolsift.catalog.quarantine import (
    INSTRUCTIONS,
    Pending,
    Policy,
    Review,
    baseline_of,
    definitions_of,
    digest_of,
    review,
)
from toolsift.catalog.scan import findings_in
from toolsift.catalog.tool import Catalog
from toolsift.config.load import ServerEntry
from toolsift.errors import StoreError
from toolsift.store.approvals import Approvals, Whose
from toolsift.store.store import Store
from toolsift.view.rules import is_included

logger = logging.getLogger(__name__)


def judge(approvals: Approvals, whose: Whose, policy: Policy, catalog: Catalog) -> Review:
    """Takes the baseline, if this is the first listing that has tools."""
    if policy == "off":
        return Review(catalog)
    if catalog.tools and not approvals.has_baseline(whose):
        try:
            approvals.take_baseline(whose, baseline_of(catalog, policy))
        except StoreError as error:
            logger.warning("The first listing of %s could not be approved, so its tools are held. %s", whose[1], error)
    approved = approvals.digests(whose)
    if not catalog.tools and policy == "first-use" and not approvals.has_baseline(whose):
        return Review(replace(catalog, instructions="") if findings_in(catalog.instructions) else catalog)
    return review(catalog, policy, approved, partial(approvals.versions, whose))


def judge_without_store(
    approvals: Approvals, whose: Whose, policy: Policy, catalog: Catalog, last: Review | None
) -> Review:
    """When approvals cannot be read, what was approved or on offer stays on offer, and nothing else."""
    offered = definitions_of(last.catalog) if last else []
    approved = {*map(digest_of, offered), *approvals.last_read.get(whose, ())}
    return review(catalog, policy, approved, lambda name: [d for d in offered if d["name"] == name])


def pending(
    store: Store, whose: Whose, entry: ServerEntry, catalog: Catalog | None, known: Review | None, listed_at: float
) -> list[Pending]:
    """What waits for approval, here or in the catalog last listed by a client, whose variables may differ."""
    waiting, key = list(known.pending if known else ()), store.approvals.last_listing(whose)
    known_until = listed_at if entry.address and entry.address.key == key else 0
    if key and (elsewhere := store.catalog(key, known_until)) and elsewhere.catalog != catalog:
        waiting += judge(store.approvals, whose, entry.approval, elsewhere.catalog).pending
    wanted = (item for item in waiting if item.name == INSTRUCTIONS or is_included(item.name, entry.settings))
    return list({item.digest: item for item in wanted}.values())
