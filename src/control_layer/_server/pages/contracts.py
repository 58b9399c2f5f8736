"""`/contracts`."""

from control_layer._server.pages.rendering import page_router

router = page_router("/contracts")
