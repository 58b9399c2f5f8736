"""schemathesis finds no 5xx, and no response that the OpenAPI description does not allow.

A longer run: FUZZ_EXAMPLES=100 FUZZ_SEED=2 pytest tests/test_server_fuzz.py
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from server_api import ORDER, Api, sample_reply
from server_process import Server

CHECKS = "not_a_server_error,status_code_conformance,response_schema_conformance"
RELEASE = "schemathesis==4.32.5"


@pytest.fixture
def schemathesis():
    """Installed apart: it needs an older jsonschema-rs than the package does."""
    folder = Path(__file__).parent.parent / ".cache" / RELEASE.replace("==", "-")
    if not folder.exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-warn-conflicts"]
        subprocess.run([*install, "--target", folder, RELEASE], check=True)
    return {"PYTHONPATH": str(folder)}


def test_generated_requests_never_break_the_server(upstream, schemathesis):
    with Server(upstream) as server:
        api = Api(server, "admin")
        version = api.post("/api/prompts", 201, role="orders", body="Извлеки.", schema=ORDER)
        api.post("/api/golden/orders", 201, cases=[{"input": "a", "expected": {"item": "a"}}])
        upstream.script(sample_reply("00-contract", confidence=0.3))
        document = api.result(api.send_sample("c", "00-contract"))["document_id"]
        upstream.script('{"item": "a", "count": 1}')
        # Made-up ids would end nearly every request at a 404.
        Path("schemathesis.toml").write_text(
            f"""
            [parameters]
            "path.role" = "orders"
            "path.contract" = "c"
            "path.name" = "caller"

            [[operations]]
            include-path-regex = "^/api/prompts/"
            parameters = {{ "path.id" = "{version["id"]}" }}

            [[operations]]
            include-path-regex = "^/api/documents/"
            parameters = {{ "path.id" = "{document}" }}
            """
        )
        finished = subprocess.run(
            [
                *(sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"),
                *("--header", f"Authorization: Bearer {server.keys['admin']}"),
                *("--checks", CHECKS, "--phases", "fuzzing", "--no-shrink"),
                *("--max-examples", os.environ.get("FUZZ_EXAMPLES", "5")),
                *("--seed", os.environ.get("FUZZ_SEED", "1")),
                *("--generation-database", "none", "--suppress-health-check", "all"),
                *("--request-timeout", "60"),
            ],
            env=server.env | schemathesis,
            capture_output=True,
            text=True,
        )
        print(finished.stdout, finished.stderr)
        assert finished.returncode == 0
        assert "generated" in finished.stdout
        assert "job_failed" not in server.log
