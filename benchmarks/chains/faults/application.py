"""Faults of the application, of its server, and of the service that it calls."""

from chains.cases import Truth
from chains.faults.common import SYNC, TIMED, deploy_bug
from chains.registry import fault
from chains.scene import Scene
from chains.truths import BUSY, DOWN, HOST, HUNG, at, caused, endpoint


@fault()
def app_release_raises(scene: Scene) -> Truth:
    return caused(deploy_bug(scene.start(postgres=True, redis=True), "/checkout"))


@fault()
def app_killed(scene: Scene) -> Truth:
    app = scene.start(postgres=True).app
    app.stop()
    return caused(at(endpoint(app), DOWN))


@fault()
def app_killed_behind_haproxy(scene: Scene) -> Truth:
    app = scene.start(redis=True, haproxy=True).app
    app.stop()
    return caused(at(endpoint(app), DOWN))


@fault()
def app_one_copy_of_three_is_broken(scene: Scene) -> Truth:
    app = scene.start(copies=3, proxy=TIMED).apps[1]
    app.deploy("if path != '/health':\n    open('templates/base.html')")
    return caused(at(endpoint(app), r"FileNotFound|base\.html|exception|500|5xx|error"))


@fault()
def app_workers_all_stuck(scene: Scene) -> Truth:
    app = scene.start(postgres=True, app=SYNC).app
    app.deploy("if path == '/about':\n    time.sleep(80)")
    return caused(at(endpoint(app), BUSY))


@fault()
def app_workers_crash(scene: Scene) -> Truth:
    app = scene.start(redis=True, app=SYNC).app
    app.deploy("""
        if path == "/cart/add":
            import resource
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.abort()
    """)
    return caused(at(endpoint(app), r"crash|abrt|abort|signal|\bdie|dying|exit|prematurely|kill"))


@fault()
def app_out_of_file_descriptors(scene: Scene) -> Truth:
    app = scene.start(postgres=True, app={"pool": 0}).app
    app.deploy("""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        spare = [os.open(__file__, os.O_RDONLY) for _ in range(3)]
        try:
            while path != "/health":
                os.open(__file__, os.O_RDONLY)
        finally:
            for fd in spare:
                os.close(fd)
    """)
    return caused(at([endpoint(app), HOST], "open files|descriptor|emfile|fd_"))


@fault()
def payments_killed(scene: Scene) -> Truth:
    payments = scene.start(payments=True, postgres=True).payments
    payments.stop()
    return caused(at(endpoint(payments), DOWN))


@fault()
def payments_frozen(scene: Scene) -> Truth:
    payments = scene.start(payments=True, app=SYNC | {"timeout": 30}).payments
    payments.freeze()
    return caused(at(endpoint(payments), HUNG))


@fault()
def php_children_all_busy(scene: Scene) -> Truth:
    app = scene.start(php=True, app={"workers": 3}).app
    app.deploy("if ($path == '/about') sleep(20);")
    return caused(at(endpoint(app), BUSY))


@fault()
def php_memory_limit(scene: Scene) -> Truth:
    app = scene.start(php=True, mysql=True).app
    app.deploy("if ($path == '/invoices') $pdf = str_repeat('x', 200 << 20);")
    return caused(at(endpoint(app), "memory"))
