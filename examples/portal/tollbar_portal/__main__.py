"""Serves the portal on loopback, with one account and a store that is deleted on exit."""

import asyncio
import json
import secrets
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from hypercorn.asyncio import serve
from hypercorn.config import Config

from tollbar_portal import create_app
from tollbar_portal.accounts import Accounts

address = f"127.0.0.1:{sys.argv[1] if sys.argv[1:] else 8000}"
credentials = {"name": "editor", "password": secrets.token_urlsafe()}
accounts = Accounts()
accounts.add(**credentials, is_editor=True)
print(f"Log in:  curl -d '{json.dumps(credentials)}' http://{address}/login")
print(f"Then send the token as `Authorization: Bearer` to http://{address}/agents/mcp", flush=True)
with TemporaryDirectory() as folder:
    app = create_app(Path(folder, "portal.db"), accounts, url=f"http://{address}")
    asyncio.run(serve(app, Config.from_mapping(bind=[address])))
