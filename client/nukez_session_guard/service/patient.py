"""The client for a long command, which should outlast a rate limit."""

from ..home.settings import Settings
from .client import ServiceClient

PATIENCE_SECONDS = 120.0


def open_service(settings: Settings) -> ServiceClient:
    return ServiceClient(settings.service_url(), timeout=60, patience=PATIENCE_SECONDS)
