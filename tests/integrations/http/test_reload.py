from support.examine import approve
from support.stack import HaProxy, Nginx


class WithMaster(HaProxy):
    def _command(self):
        return [*super()._command(), "-W"]


def ask(cli, proxy):
    return cli.json("act", "reload_proxy", f"--param=pid={proxy.pid}", f"--key={proxy.port}")


def test_haproxy_is_reloaded_only_through_a_master(lab, cli):
    assert "no master process" in ask(cli, HaProxy(lab, each=""))["reason"]
    proxy = WithMaster(lab, each="")
    before = proxy.children()
    assert approve(cli, ask(cli, proxy))["status"] == "SUCCEEDED"
    assert set(proxy.children()) - set(before)


def test_a_config_that_changes_after_the_request_is_not_loaded(lab, cli):
    proxy = Nginx(lab, "127.0.0.1:9")
    before, waiting = proxy.children(), ask(cli, proxy)
    proxy.edit("127.0.0.1:9", "127.0.0.1:7", reload=False)
    done = approve(cli, waiting)
    assert (done["status"], done["effect"], proxy.children()) == ("FAILED", "none", before)
