"""Other servers for `host.app`, with their own defaults. The host is running already."""


async def on_hypercorn(app, listener, stopping):
    from hypercorn.asyncio import serve
    from hypercorn.config import Config

    async def without_lifespan(scope, receive, send):
        if scope["type"] != "lifespan":
            await app(scope, receive, send)

    config = Config.from_mapping(bind=f"fd://{listener.detach()}", graceful_timeout=0.2)
    await serve(without_lifespan, config, shutdown_trigger=stopping.wait, mode="asgi")


async def peer(app, listener, stopping):
    import anyio
    import uvicorn

    config = uvicorn.Config(app, lifespan="off", log_config=None, timeout_graceful_shutdown=0.2)
    server = uvicorn.Server(config)
    async with anyio.create_task_group() as group:
        group.start_soon(server.serve, [listener])
        await stopping.wait()
        server.should_exit = True


STOCK_SERVERS = {"hypercorn": on_hypercorn, "uvicorn": peer}
