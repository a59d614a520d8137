"""Applies `[members]` and `[agents]`."""

import time
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import Any

from msgspec.structs import replace

from tollbar.admin.agents import Agents, create_agent
from tollbar.admin.members import Members, Roster, check_email
from tollbar.admin.own_features import change_own_features
from tollbar.admin.roles import OWNER, checked_features, defined_role
from tollbar.errors import InvalidRequest
from tollbar.extensions.access.batch import Batch
from tollbar.extensions.access.exporting import agents_of, member_entry
from tollbar.extensions.access.reading import AccessFile
from tollbar.extensions.access.roles import features_at
from tollbar.extensions.access.tables import AgentEntry, MemberEntry
from tollbar.store.members import save_agent, save_member
from tollbar.store.projects import check_distinct, check_name, folded_name

Ends = dict[str, float | None]
"""Features, each with its end."""


def apply_members(batch: Batch, file: AccessFile, wanted: Mapping[str, MemberEntry]) -> None:
    _check_members(batch, file, wanted)
    # The owners come first and the removals next, which frees names and addresses.
    _set_roles(batch, file, {name: each for name, each in wanted.items() if each.role == OWNER})
    _remove_members(batch, file, wanted)
    _set_roles(batch, file, wanted)
    with batch.reading_once():
        for name, entry in wanted.items():
            _set_email(batch, file, name, entry)
            _set_by_rule(batch, name, entry)
            _set_features(batch, name, _ends(file, name, entry))


def _check_members(batch: Batch, file: AccessFile, wanted: Mapping[str, MemberEntry]) -> None:
    with batch.read() as tx:
        members = tx.project.members
        left_out = defaultdict(list)
        for name in members.keys() - wanted.keys():
            left_out[folded_name(name)].append(name)
        for name, entry in wanted.items():
            with file.at("members", name):
                # Or an editor that respells a name would have its member removed and added anew.
                check_distinct(name, left_out[folded_name(name)], "member")
            with file.at("members", name, "role"):
                if name not in members or members[name].role != entry.role:
                    defined_role(tx, entry.role)
    with file.at("members"):
        if not any(each.role == OWNER for each in wanted.values()):
            raise InvalidRequest('That would leave no owner: give a member role = "owner".')
    known: dict[str, str] = {}
    for name, entry in wanted.items():
        with file.at("members", name, "email"):
            if entry.email is not None:
                other = known.setdefault(check_email(entry.email), name)
                if other != name:
                    raise InvalidRequest(f"The member {other!r} already has that address.")


def _remove_members(batch: Batch, file: AccessFile, wanted: Mapping[str, MemberEntry]) -> None:
    left_out = [each for name, each in sorted(batch.now.members.items()) if name not in wanted]
    # They may have signed in since the file was written, and a removal would bar them for good.
    ruled = [each.name for each in left_out if each.ruled]
    with file.at("members"), batch.reading_once():
        for member in left_out:
            if member.ruled:
                _set_features(batch, member.name, {})
            else:
                Members(batch).remove(member.name)
                batch.reread(member.name)
    if ruled:
        batch.outcome.warnings.append(
            f"a sign-in rule admitted these members, so they stay although the file lacks them: "
            f"{', '.join(ruled)}."
        )


def _set_roles(batch: Batch, file: AccessFile, wanted: Mapping[str, MemberEntry]) -> None:
    members = batch.now.members
    if new := [name for name in wanted if name not in members]:
        with batch.change() as tx:
            roster = Roster(tx)
            for name in new:
                role, email = wanted[name].role, wanted[name].email
                is_taken = email and roster.by_address[email.lower()]
                with file.at("members", name):
                    roster.add(name, role, None if is_taken else email)
    with batch.reading_once():
        for name, entry in wanted.items():
            member = batch.now.members[name]
            if member.role != entry.role and not (entry.by_rule and member.ruled):
                with file.at("members", name):
                    Members(batch).set_role(name, entry.role)
                batch.reread(name)


def _set_email(batch: Batch, file: AccessFile, name: str, entry: MemberEntry) -> None:
    email = entry.email and entry.email.lower()
    if email == batch.now.members[name].email:
        return
    with file.at("members", name, "email"):
        # The file's addresses are distinct, so whoever of its members has this one gets another.
        for other in batch.now.members.values():
            if email and other.email == email and other.name in (file.access.members or ()):
                Members(batch).set_email(other.name, None)
                batch.reread(other.name)
        Members(batch).set_email(name, email)
    batch.reread(name)


def _set_by_rule(batch: Batch, name: str, entry: MemberEntry) -> None:
    member = batch.now.members[name]
    if entry.by_rule != bool(member.ruled):
        with batch.change() as tx:
            save_member(tx.db, tx.project.id, replace(member, ruled=int(entry.by_rule)))
            tx.record("member.follow-rules" if entry.by_rule else "member.keep-role", name)
        batch.reread(name)


def _ends(file: AccessFile, name: str, entry: MemberEntry) -> Ends:
    ends: Ends = dict.fromkeys(features_at(file, entry.features, "members", name, "features"))
    for feature, end in entry.features_until.items():
        with file.at("members", name, "features-until", feature):
            until = _seconds(feature, end)
            checked_features([feature])
            if feature in ends:
                raise InvalidRequest(f"{feature} is in features too: keep one of the two.")
            if until > time.time():
                ends[feature] = until
    return ends


def _seconds(feature: str, end: Any) -> int:
    """A time is in UTC unless it has an offset, as on the command line."""
    if not isinstance(end, date) or not 1970 < end.year < 9999:
        raise InvalidRequest(
            f"The end of {feature[:80]!r} is not a time: put the feature in quotes and the time "
            'in none, as in {"db.write" = 2030-01-31T17:00:00Z}.'
        )
    moment = end if isinstance(end, datetime) else datetime(end.year, end.month, end.day)
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())


def _set_features(batch: Batch, name: str, wanted: Ends) -> None:
    entry = member_entry(batch.now.members[name])
    held: Ends = dict.fromkeys(entry.features)
    held |= {feature: end.timestamp() for feature, end in entry.features_until.items()}
    if revoked := frozenset(held.keys() - wanted.keys()):
        with batch.change() as tx:
            change_own_features(tx, tx.member(name), revoke=revoked)
        batch.reread(name)
    by_end: dict[float | None, set[str]] = defaultdict(set)
    for feature, end in sorted(wanted.items() - held.items(), key=lambda each: each[0]):
        by_end[end].add(feature)
    for end, features in by_end.items():
        with batch.change() as tx:
            change_own_features(tx, tx.member(name), frozenset(features), until=end)
        batch.reread(name)


def remove_agents(batch: Batch, file: AccessFile, wanted: Mapping[str, AgentEntry]) -> None:
    """An agent that moves to another member is made anew, so that its sessions end."""
    project = batch.now
    left_out = project.agents.keys() - wanted.keys()
    for name in wanted:
        with file.at("agents", name):
            check_distinct(name, left_out, "agent")
    with batch.reading_once():
        for name, current in agents_of(project).items():
            if name not in wanted or replace(wanted[name], role=current.role) != current:
                Agents(batch).remove(name)


def define_agents(batch: Batch, file: AccessFile, wanted: Mapping[str, AgentEntry]) -> None:
    with batch.reading_once():
        for name, entry in wanted.items():
            _define_agent(batch, file, name, entry)


def _define_agent(batch: Batch, file: AccessFile, name: str, entry: AgentEntry) -> None:
    agent = batch.now.agents.get(name)
    if agent and agent.role == entry.role:
        return
    with file.at("agents", name), batch.change() as tx:
        with file.at("agents", name, "role"):
            defined_role(tx, entry.role)
        with file.at("agents", name, "user"):
            if entry.user not in tx.project.members:
                check_distinct(entry.user, tx.project.members, "member")
            member = tx.member(entry.user)
        if entry.team_member:
            check_name(entry.team_member, "team member")
        if agent:
            tx.record("agent.set-role", name, role=entry.role, was=agent.role)
        agent = agent or create_agent(tx, check_name(name, "agent"), entry.role, member)
        changed = replace(agent, role=entry.role, team_member=entry.team_member)
        save_agent(tx.db, tx.project.id, changed)
    batch.note(changed)
