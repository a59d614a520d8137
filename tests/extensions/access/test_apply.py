import hashlib
import sys
import tomllib
from pathlib import Path

import pytest

from tests.extensions.access.conftest import ROLES, drop, edit
from tests.helpers.shop import call
from tollbar.store import projects

APPLY, DIFF = "access apply access.toml", "access diff access.toml"
BOB = '[members."bob@example.com"]'
COMMANDS = """
member add ann --role owner --email ann@example.com
member remove owner
member add bob@example.com --role contractor
member add 'Zoë "Z" Neil' --role member
member grant bob@example.com files.write
agent create ci --user bob@example.com --role contractor
allowance set *=*:500/day *=*:unlimited/minute --role contractor
allowance set *=*:7/day --user bob@example.com
rule add large --tools billing_refund --when 'args.note != "x"' --approval billing.large --no-self-approval
rule add late --tools billing_* --after web_* --for 90m --requires billing.large --message 'Ask Zoë.' --project default
package restrict web files.write
package scope skills user:ann
package disable files
"""  # noqa: E501


def exported(cli, *words):
    return tomllib.loads(cli.ok("access export --members", *words))


def actions(cli):
    return [each["action"] for each in cli.json("audit --limit 0")]


def test_an_export_has_all_of_access_and_members_only_on_request(company):
    file = exported(company)
    assert file["roles"]["contractor"] == {"priority": 40, "features": ["billing.use"]}
    assert file["allowances"]["role:contractor"] == ["*=*:500/day", "*=*:unlimited/minute"]
    assert file["rules"]["large"]["every-project"] and "every-project" not in file["rules"]["late"]
    assert file["rules"]["late"]["for"] == "90m"
    assert file["packages"]["web"] == {"enabled": True, "override": "files.write"}
    bob = file["members"]["bob@example.com"]
    assert (bob["features"], [*bob["features-until"]]) == (["files.write"], ["billing.large"])
    assert file["agents"] == {"ci": {"user": "bob@example.com", "role": "contractor"}}
    assert file.keys() - tomllib.loads(company.ok("access export")).keys() == {"members", "agents"}


def test_the_file_does_what_the_commands_do(company, second):
    for line in (*ROLES, *COMMANDS.strip().splitlines()):
        assert company(f"{line} --db", second).status == 0, line
    company.ok("member revoke bob@example.com billing.large")
    assert exported(company) == exported(company, "--db", second)


def test_a_second_store_exports_the_file_that_was_applied_to_it(company, second):
    assert company.ok(DIFF) == "The project default matches access.toml.\n"
    foreseen, made = company(f"{DIFF} --db", second), company.ok(f"{APPLY} --db", second)
    assert foreseen.status == 1 and foreseen.out.split("\n")[1:] == made.split("\n")[1:]
    assert company.ok("access export --members --db", second) == Path("access.toml").read_text()
    assert "matches" in company.ok(f"{DIFF} --db", second)


def test_a_diff_says_who_gains_and_loses_which_tools_and_changes_nothing(company):
    before = exported(company), actions(company)
    edit('features = ["billing.use"]', "features = []", 'override = "files.write"\n', "")
    done = company(DIFF)
    assert done.status == 1 and (exported(company), actions(company)) == before
    assert "  Changed the role contractor; revoked billing.use.\n" in done.out
    lost = "    loses billing_balance, billing_refund\n"
    assert f"  role:contractor, agent:ci\n    gains web_fetch\n{lost}" in done.out
    assert f"  user:bob@example.com\n{lost}" in done.out


def test_each_change_is_in_the_audit_trail_with_the_files_digest(company):
    earlier = len(actions(company))
    edit("priority = 40", "priority = 41", "7/day", "8/day", "enabled = false", "enabled = true")
    edit(
        'user = "bob@example.com"\nrole = "contractor"', 'user = "bob@example.com"\nrole = "viewer"'
    )
    drop("[rules.late]")
    assert company(APPLY).status == 0
    expected = "access.apply rule.remove allowance.set package.enable agent.set-role role.edit"
    assert actions(company)[:-earlier] == expected.split()
    assert hashlib.sha256(Path("access.toml").read_bytes()).hexdigest() in company.ok("audit")
    assert "matches" in company.ok(APPLY) and len(actions(company)) == earlier + 6


def test_what_a_section_leaves_out_goes_and_a_section_that_is_absent_stays(company):
    before = exported(company)
    Path("access.toml").write_text("[rules]\n[allowances]\n[agents]\n")
    assert company(APPLY).status == 0
    after = exported(company)
    assert after["rules"] == after["allowances"] == after["agents"] == {}
    assert (after["roles"], after["members"]) == (before["roles"], before["members"])


def test_a_package_that_the_file_leaves_out_is_opened_to_nobody(company):
    before = exported(company)
    for id in ("web", "skills", "files"):
        drop(f"[packages.{id}]")
    assert "although the file lacks them: files, skills, web." in company.warning(APPLY)
    assert exported(company) == before


def test_the_project_is_read_no_more_often_for_more_members(company, monkeypatch):
    reads, read_project = [], projects.read_project
    monkeypatch.setattr(projects, "read_project", lambda *a: reads.append(a) or read_project(*a))

    def reads_to_add_change_and_remove(count):
        reads.clear()
        names = [f"m{number}" for number in range(count)]
        for entry in (
            '{role = "member", email = "NAME@example.com"}',
            '{role = "viewer", email = "NAME@example.org", features = ["files.write"]}',
            None,
        ):
            listed = names if entry else []
            lines = ["[members]", 'ann.role = "owner"']
            lines += [f"{name} = {entry.replace('NAME', name)}" for name in listed]
            lines += ["[allowances]", *(f'"user:{name}" = ["*=*:5/day"]' for name in listed)]
            lines += ["[agents]", *(f'{n} = {{user = "{n}", role = "viewer"}}' for n in listed)]
            Path("access.toml").write_text("\n".join(lines))
            company.ok(APPLY)
            assert exported(company)["members"].keys() == {"ann", *listed}
        return len(reads)

    reads_to_add_change_and_remove(1)
    assert reads_to_add_change_and_remove(20) == reads_to_add_change_and_remove(2) > 0


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ('members.kim.role = "viewer"\nmembers.KIM.role = "viewer"', "only by letter case"),
        ("agents.a = AGENT\nagents.A = AGENT", "only by letter case"),
        (
            'members."k@example.com".role = "viewer"\n'
            'members.kim = {role = "viewer", email = "k@example.com"}',
            "already has that address",
        ),
    ],
)
def test_new_members_and_agents_are_checked_against_each_other(company, entries, cause):
    entries = entries.replace("AGENT", '{user = "ann", role = "viewer"}')
    Path("access.toml").write_text(f'\nmembers.ann.role = "owner"\n{entries}')
    refusal = company(APPLY).sentence()
    assert "line 4" in refusal and cause in refusal


def test_the_last_owner_stays_if_a_sign_in_rule_decides_the_next_ones_role(company):
    kim = '[members]\nkim = {role = "ROLE", by-rule = true}\n'
    owners = 'ann.role = "owner"\nlee.role = "owner"'
    Path("access.toml").write_text(kim.replace("ROLE", "viewer") + owners)
    company.ok(APPLY)
    for rest in ("", owners.replace("owner", "admin")):
        Path("access.toml").write_text(kim.replace("ROLE", "owner") + rest)
        assert "'lee' is the project's only owner" in company(APPLY).sentence()


def test_a_role_goes_in_the_apply_that_moves_its_members_and_not_before(company):
    before = exported(company)
    drop("[roles.contractor]")
    edit('"role:contractor" = [\n    "*=*:500/day",\n    "*=*:unlimited/minute",\n]\n', "")
    assert "The role 'contractor' is in use" in company(APPLY).sentence()
    assert exported(company) == before
    edit(*['role = "contractor"', 'role = "viewer"'] * 2)
    assert "Deleted the role contractor." in company.ok(APPLY)


def test_two_members_can_swap_the_ownership_and_their_addresses(company):
    edit(f'{BOB}\nrole = "contractor"', f'{BOB}\nrole = "owner"\nemail = "b@example.com"')
    company.ok(APPLY)
    edit('b@example.com"\nfeatures', 'Ann@example.com"\nfeatures')
    edit('role = "owner"\nemail = "ann@example.com"', 'role = "admin"\nemail = "b@example.com"')
    company.ok(APPLY)
    members = {each["user"]: (each["role"], each["email"]) for each in company.json("member list")}
    assert members["ann"] == ("admin", "b@example.com")
    assert members["bob@example.com"] == ("owner", "ann@example.com")
    company.ok(DIFF)


def test_a_loan_that_has_ended_is_no_drift_and_is_not_made_again(company, later):
    later(9 * 3600)
    assert "matches" in company.ok(APPLY)
    assert "features-until" not in exported(company)["members"]["bob@example.com"]


def test_members_whom_a_sign_in_rule_admitted_follow_the_provider_and_not_the_file(company):
    entry = '[members.kim]\nrole = "viewer"\nby-rule = true\nfeatures = ["billing.use"]\n\n'
    edit("[members.ann]", f"{entry}[members.ann]")
    company.ok(APPLY)
    edit('role = "viewer"\nby-rule', 'role = "member"\nby-rule')
    company.ok(DIFF)
    drop("[members.kim]")
    assert "so they stay although the file lacks them: kim." in company.warning(APPLY)
    assert exported(company)["members"]["kim"] == {"role": "viewer", "by-rule": True}


@pytest.mark.parametrize("meanwhile", ["nothing", "disabled", "not installed"])
def test_default_grants_do_not_creep_back(company, second, billing, meanwhile):
    if meanwhile == "disabled":
        edit("[packages.billing]\nenabled = true", "[packages.billing]\nenabled = false")
    if meanwhile == "not installed":
        for found in billing.parent.glob("*billing*.dist-info"):
            found.rename(found.with_suffix(".away"))
    assert ("has no billing" in company(f"{APPLY} --db", second).err) == ("not " in meanwhile)
    for found in billing.parent.glob("*.away"):
        found.rename(found.with_suffix(".dist-info"))
    company("package enable billing --db", second)
    roles = exported(company, "--db", second)["roles"]
    assert "billing.use" not in roles["member"]["features"]
    assert "billing.use" in roles["manager"]["features"]


def test_a_package_that_the_file_never_knew_still_makes_its_default_grants(company, install):
    company.ok(APPLY)
    grants = {"providesFeatures": ["new.use"], "defaultRoleGrants": {"member": ["new.use"]}}
    install({"id": "new", "requires": grants}, "")
    assert "new.use" in exported(company)["roles"]["member"]["features"]
    assert "revoked new.use" in company(DIFF).out


def test_one_projects_file_cannot_drop_a_rule_that_holds_in_all(company):
    company.ok("project create ops --owner ann")
    Path("access.toml").write_text(company.ok("access export --project ops"))
    assert "say with --project" in company(APPLY).sentence()
    drop("[rules.large]")
    assert "one project cannot drop it" in company(f"{APPLY} --project ops").err


def test_a_rule_for_every_project_shows_its_effect_in_each(company):
    company.ok("project create ops --owner ann")
    company.ok("role list --project ops")
    rule = (
        '[rules.all]\nevery-project = true\ntools = ["billing_balance"]\nrequires = "files.write"'
    )
    edit("[rules]", f"[rules]\n{rule}")
    out = company.ok(APPLY)
    assert "Made 1 change:" in out
    assert "Tools in ops:\n  role:member\n    loses billing_balance\n" in out
    assert company.json("audit --project ops")[0]["action"] == "rule.add"


def test_a_running_host_follows_from_the_next_request(company, start, billing):
    running = start(sys.modules[billing.name])
    bob = running.acting_as(user="bob@example.com")
    assert call(bob, "billing_balance").status_code == 200
    edit('features = ["billing.use"]', "features = []")
    company.ok(APPLY)
    assert call(bob, "billing_balance").status_code == 404
    drop(BOB)
    drop("[agents.ci]")
    edit('"user:bob@example.com" = ["*=*:7/day"]', "")
    company.ok(APPLY)
    assert call(bob, "billing_balance").status_code == 401
