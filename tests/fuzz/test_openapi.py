"""schemathesis makes requests from the OpenAPI document, and holds the replies to it."""

import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.heavy

ADMIN = "/v1/admin/"
ENDLESS = "/v1/tools/probe_wait"
EXCLUDED_CHECKS = (
    # A schema cannot say which names, cursors and grants mean something.
    "positive_data_acceptance",
    # It wants 401 for its malformed token, which gets 400 `InvalidSession`.
    "ignored_auth",
)


@pytest.mark.usefixtures("seeds")
@pytest.mark.parametrize("admin", [False, True], ids=["use", "admin"])
def test_generated_requests_cause_no_fault_and_get_the_documented_replies(target, tmp_path, admin):
    """Administration has a host to itself, or it would disable what the rest should reach."""
    paths = target.owner.get("/v1/openapi.json").json()["paths"]
    del paths["/v1/openapi.json"]  # schemathesis never tests the path that it loaded.
    del paths[ENDLESS]
    operations = sum(len(paths[path]) for path in paths if path.startswith(ADMIN) == admin)
    report = tmp_path / "report.json"
    done = subprocess.run(
        [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{target.url}/v1/openapi.json"),
            *(f"--url={target.url}", f"--header=Authorization: {target.bearer}"),
            f"--{'include' if admin else 'exclude'}-path-regex=^{ADMIN}",
            f"--exclude-path={ENDLESS}",
            *("--max-redirects=0", "--request-timeout=60", "--phases=coverage,fuzzing"),
            *("--checks=all", f"--exclude-checks={','.join(EXCLUDED_CHECKS)}"),
            *("--seed=1", "--max-examples=15", "--no-shrink", "--generation-database=none"),
            *("--suppress-health-check=all", "--warnings=off", f"--report-json-path={report}"),
        ],
        cwd=tmp_path,
        env=os.environ | {"no_proxy": "*"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    target.check_log()
    summary = json.loads(report.read_text())
    print(f"schemathesis: {summary['operations']}, {summary['test_cases']}")
    assert summary["operations"]["tested"] == operations
