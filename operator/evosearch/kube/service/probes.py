"""The operator's HTTP port: /metrics, /healthz and /readyz."""

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from evosearch.kube.health import Health


async def serve(health: Health, port: int) -> web.AppRunner:
    async def healthz(_: web.Request) -> web.Response:
        return _answer(health.fault())

    async def readyz(_: web.Request) -> web.Response:
        return _answer(health.fault() or health.unreachable)

    application = web.Application()
    application.add_routes(
        [
            web.get("/metrics", make_aiohttp_handler()),
            web.get("/healthz", healthz),
            web.get("/readyz", readyz),
        ]
    )
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.TCPSite(runner, port=port).start()
    return runner


def _answer(problem: str | None) -> web.Response:
    return web.Response(status=503 if problem else 200, text=problem or "ok")
