"""The faults. Each starts its stack, breaks it, and returns what is true."""

from chains.faults import application, host, mysql, postgres, proxy, redis, traps
from chains.registry import FAULTS

__all__ = ["FAULTS", "application", "host", "mysql", "postgres", "proxy", "redis", "traps"]
