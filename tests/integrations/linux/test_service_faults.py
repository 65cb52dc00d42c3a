"""Real sockets on loopback, descriptors, and services.

Services are found by name across the host, so tests that run side by side each have their own.
"""

from pathlib import Path

import pytest

from support.cli import ruled_out

LISTEN = (
    "server = socket.create_server(('127.0.0.1', 0), backlog={}); said = server.getsockname()[1]\n"
)


def subject(report):
    return (
        report["cause"]["kind"],
        report["cause"]["subject"].get("pid"),
        report["cause"]["subject"].get("port"),
    )


@pytest.mark.alone
def test_a_listener_that_does_not_accept_is_named(cli, lab):
    server = lab.python(LISTEN.format(2))
    lab.python(
        "held = []",
        f"""
        for _ in range(300):
            held.append(socket.socket())
            held[-1].setblocking(False)
            held[-1].connect_ex(('127.0.0.1', {server.said}))
            time.sleep(.1)
        """,
        name="client",
    )
    assert subject(cli.diagnose("TCPErrors", code=0)) == (
        "listen_overflow",
        server.pid,
        int(server.said),
    )


@pytest.mark.alone
def test_a_close_wait_pile_up_is_named(cli, lab):
    server = lab.python(LISTEN.format(99), "held = [server.accept() for _ in range(81)]")
    lab.python(
        f"for _ in range(80): socket.create_connection(('127.0.0.1', {server.said})).close()",
        name="client",
    )
    report = cli.diagnose("TCPErrors", code=0)
    assert subject(report) == ("close_wait", server.pid, int(server.said))
    assert "listen_overflow" in ruled_out(report)


@pytest.mark.alone
def test_the_process_near_its_limit_is_named_not_the_one_with_the_most(cli, lab):
    hold = (
        "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, ({0}, {0})); held = "
        "[socket.socket() for _ in range({1})]"
    )
    lab.python(hold.format(1024, 400), name="roomy")
    tight = lab.python(hold.format(100, 92))
    report = cli.diagnose("TooManyOpenFiles", code=0)
    assert subject(report) == ("fd_limit", tight.pid, None)
    assert "92 are sockets" in report["reason"]


def test_a_port_held_by_another_process_is_found_from_the_services_log(cli, lab):
    squatter = lab.python(LISTEN.format(9), name="squatter")
    Path("bakery.log").write_text(
        f"listen tcp 127.0.0.1:{squatter.said}: bind: address already in use\n"
    )
    Path("firsthand.toml").write_text('logs = ["*.log"]')
    report = cli.diagnose("ServiceDown", service="bakery", code=0)
    assert subject(report) == ("port_conflict", squatter.pid, int(squatter.said))


def test_a_ports_holder_is_not_blamed_for_having_another_name(cli, lab):
    server = lab.python(LISTEN.format(9), name="nginx")
    report = cli.diagnose("ServiceDown", service="florist", port=server.said, code=3)
    assert report["alternatives"][0]["subject"]["pid"] == server.pid


def test_a_running_service_is_not_down(cli, lab):
    server = lab.python(LISTEN.format(9), name="grocer")
    assert (
        cli.diagnose("ServiceDown", service="grocer", port=server.said, code=3)["symptom"] == "FAIL"
    )


@pytest.mark.alone
def test_a_crash_loop_with_no_systemd(cli, lab):
    (lab.folder / "shop.sh").write_text("sleep .6; exit 1")
    lab.run("sh", "-c", f"while :; do sh {lab.folder}/shop.sh; done")
    assert cli.diagnose("ServiceDown", service="shop", code=0)["cause"]["kind"] == "crash_loop"


def test_a_unit_is_asked_of_systemd_and_a_label_is_never_an_option(cli, lab):
    script = f"""
        echo "$@" >> {lab.folder}/asked
        [ "$1" = show ] || exit 0
        printf 'Id=tailor.service\\nLoadState=loaded\\nActiveState=failed\\n'
        printf 'SubState=failed\\nResult=oom-kill\\n'
    """
    cli.environment["PATH"] = lab.tool("systemctl", script)
    cause = cli.diagnose("SystemdUnitFailed", name="tailor.service", code=0)["cause"]
    assert cause["summary"] == "tailor.service was killed for lack of memory."
    cli.diagnose("SystemdUnitFailed", name="--version", code=3)
    asked = (lab.folder / "asked").read_text()
    assert "-- tailor.service" in asked and "--version" not in asked


def test_a_healthy_server_is_neither_blamed_nor_cleared_under_its_own_systems_alert(cli, lab):
    server = lab.python(LISTEN.format(9), name="valkey-server")
    labels = {"service": "valkey", "port": server.said}
    report = cli.diagnose("ValkeyDown", code=3, **labels)
    assert (report["symptom"], report["alternatives"]) == ("UNKNOWN", [])
    Path("firsthand.toml").write_text('[[kinds]]\nkind = "service_down"\nname = "^Valkey"')
    assert cli.diagnose("ValkeyDown", code=3, **labels)["symptom"] == "FAIL"
