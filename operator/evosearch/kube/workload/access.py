"""The account through which a search's trainers report. It may patch their Individuals' status, no more."""

import contextlib
import hashlib

from evosearch.api import GROUP
from evosearch.api.base import Json
from evosearch.kube.client import (
    INDIVIDUALS,
    ROLE_BINDINGS,
    ROLES,
    SERVICE_ACCOUNTS,
    Conflict,
    Kind,
    NotFound,
)
from evosearch.kube.context import Context


class Access:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._account: str | None = None
        self._granted: list[str] | None = None

    async def grant(self, individuals: set[str], account: str) -> None:
        """Let the account report for exactly these individuals."""
        owner, names = self._context.owner, sorted(individuals)
        if account != self._account:
            await self._set_up(account)
        if names != self._granted:
            self._granted = None
            rule = {"apiGroups": [GROUP], "resources": [f"{INDIVIDUALS.plural}/status"], "verbs": ["patch"]}
            # A rule with no resourceNames would allow every name.
            rules = [rule | {"resourceNames": names}] if names else []
            operation = {"op": "add", "path": "/rules", "value": rules}
            try:
                await self._context.client.patch(ROLES, owner.namespace, owner.prefix, [operation])
            except NotFound:
                self._account = None
                raise
            self._granted = names

    def distrust(self) -> None:
        self._account = None

    async def _set_up(self, account: str) -> None:
        name = self._context.owner.prefix
        binding = {
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": account}],
        }
        await self._ensure(ROLES, name, {})
        if account == name:
            await self._ensure(SERVICE_ACCOUNTS, name, {})
            await self._ensure(ROLE_BINDINGS, name, binding)
        else:
            await self._ensure(
                ROLE_BINDINGS, f"{name}-{hashlib.sha256(account.encode()).hexdigest()[:6]}", binding
            )
        self._account = account

    async def _ensure(self, kind: Kind, name: str, fields: Json) -> None:
        owner = self._context.owner
        with contextlib.suppress(Conflict):
            await self._context.client.create(
                kind, owner.namespace, {"metadata": owner.child_metadata(name)} | fields
            )
