import os
import socket
import time

import pytest

from firsthand.hosts.host import Host
from firsthand.servers.watch import connections


@pytest.mark.parametrize("answered", [True, False])
def test_a_question_right_after_an_answer_is_told_from_an_idle_connection(answered):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = socket.create_connection(listener.getsockname())
        with client, listener.accept()[0] as server:
            for _ in range(3):
                client.send(b"?"), server.recv(1), server.send(b"!"), client.recv(1)
            if not answered:
                client.send(b"?"), server.recv(1)
            time.sleep(0.3)
            own = "{}:{}".format(*client.getsockname())
            [seen] = [one for one in connections(Host())[0] if one.local == own]
    assert seen.pids == (os.getpid(),) and (seen.waited is None) is answered
