"""Raw commands to one Redis, a Cluster or a Sentinel set, behind one small interface."""

from memd.connection.address import socket_path
from memd.connection.node import Command, Full, parse_info
from memd.connection.routing import Connection, connect_redis
from memd.connection.script import Script

__all__ = ["Command", "Connection", "Full", "Script", "connect_redis", "parse_info", "socket_path"]
