"""The public hooks that veto a call and observe a finished one."""

import logging
from typing import Any

import pluggy

from tollbar.calls.results import fit_to_send
from tollbar.errors import Forbidden
from tollbar.gate import Caller
from tollbar.gate.checks import placement_checks
from tollbar.packages.registry import Registry
from tollbar_sdk import Call

log = logging.getLogger("tollbar.calls")


class Hooks:
    """A package watches the callers that it is enabled and scoped for, whatever their features.

    Otherwise lacking a policy package's access feature would be a way round its veto.
    """

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._veto = registry.manager.hook.tollbar_veto
        self._observe = registry.manager.hook.tollbar_observe
        plugins = {id(impl.plugin) for impl in self._veto.get_hookimpls()}
        plugins |= {id(impl.plugin) for impl in self._observe.get_hookimpls()}
        self._packages = [p for p in registry.installed.active if id(p.plugin) in plugins]

    def __bool__(self) -> bool:
        return bool(self._packages)

    def veto(self, caller: Caller, call: Call) -> Forbidden | None:
        secrets = self._registry.configs.secrets
        try:
            reason = self._call(self._veto, caller, call=call)
        except Forbidden as error:
            reason = error
        except (Exception, SystemExit) as error:
            cause = secrets.scrub(repr(error))
            log.error("A veto hook failed in %s: %s", call.invocation_id, cause)
            reason = "A policy could not judge this call, so it is refused."
        return None if reason is None else Forbidden(fit_to_send(reason, secrets))

    def observe(self, caller: Caller, call: Call, status: str, seconds: float) -> None:
        try:
            self._call(self._observe, caller, call=call, status=status, seconds=seconds)
        except (Exception, SystemExit) as error:
            cause = self._registry.configs.secrets.scrub(repr(error))
            log.error("An observer failed in %s: %s", call.invocation_id, cause)

    def _call(self, hook: pluggy.HookCaller, caller: Caller, /, **arguments: Any) -> Any:
        elsewhere = [
            package.plugin
            for package in self._packages
            if not all(check.passed for check in placement_checks(caller, package))
        ]
        if elsewhere:
            hook = self._registry.manager.subset_hook_caller(hook.name, elsewhere)
        return hook(**arguments)
