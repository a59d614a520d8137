"""The same tests run on PostgreSQL when TOLLBAR_TEST_POSTGRES holds a server's URL."""

import os
import secrets
from contextlib import contextmanager
from urllib.parse import urlsplit


@contextmanager
def new_database(folder):
    server = os.environ.get("TOLLBAR_TEST_POSTGRES")
    if not server:
        yield str(folder / "tollbar.db")
        return
    import psycopg

    name = f"test_{secrets.token_hex(8)}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    try:
        yield urlsplit(server)._replace(path=f"/{name}").geturl()
    finally:
        with psycopg.connect(server, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
