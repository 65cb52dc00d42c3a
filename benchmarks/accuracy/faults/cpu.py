"""CPU and load."""

import time

from accuracy import fixtures, workloads
from accuracy.cases import CANT_TELL, Truth, caused_by
from accuracy.lab import CPUS, SRV, Lab
from accuracy.registry import fault


@fault("cpu")
def one_hog(lab: Lab) -> Truth:
    return caused_by("cpu_hog", pid=fixtures.hog(lab).pid)


@fault("cpu")
def hog_in_bursts(lab: Lab) -> Truth:
    hogs = lab.run(workloads.spin, lab.random.uniform(1.5, 3), lab.random.uniform(0.2, 0.45))
    lab.config[1] = f"[thresholds]\ncpu = {max(2, 70 / CPUS):g}"
    return caused_by("cpu_hog", pid=hogs.pid)


@fault("load")
def stress_ng_workers(lab: Lab) -> Truth:
    count = CPUS + lab.random.randint(2, 5)
    parent = lab.start("stress-ng", "--cpu", count, "--timeout", 60, "--temp-path", SRV)
    lab.until(lambda: len(lab.family(parent.pid)) > count)
    return caused_by("cpu_group cpu_hog", pid=lab.family(parent.pid))


@fault("cpu")
def jvm_collecting_garbage(lab: Lab) -> Truth:
    body = "for (;;) { held.add(new byte[2000]); if (held.size() > 11000) held.remove(0); }"
    return caused_by("cpu_hog", pid=fixtures.java(lab, body, heap=32).pid)


@fault("cpu")
def redis_in_an_endless_script(lab: Lab) -> Truth:
    server = fixtures.redis(lab, port := lab.port())
    lab.start("redis-cli", "-p", port, "eval", "while true do end", 0)
    return caused_by("cpu_hog", pid=server.pid)


@fault("cpu", trap=True)
def gcc_build(lab: Lab) -> Truth:
    """Each compiler lives for a moment or for a few seconds, as the seed has it."""
    lab.need("gcc")
    loop = "int f{0}(int *a, int n) {{ int s = {0}; while (n--) s += a[n] * s / 7; return s; }}\n"
    count = lab.random.choice([100, 400, 900, 1500])
    (SRV / "unit.c").write_text("".join(map(loop.format, range(count))))
    command = f"export TMPDIR={SRV}; while :; do gcc -O2 -c {SRV}/unit.c -o {SRV}/unit.o; done"
    build = lab.start(lab.script(f"build-{lab.name()}", command))
    time.sleep(lab.random.uniform(0.5, 2))
    return caused_by("short_lived_processes cpu_group", pid=build.pid)


@fault("cpu", trap=True)
def parent_of_short_lived_hogs(lab: Lab) -> Truth:
    parent = lab.run(workloads.fork_hogs, lab.random.choice([0.05, 0.3, 0.8, 1.7, 2.6]))
    return caused_by("short_lived_processes", pid=parent.pid)


@fault("cpu", trap=True)
def hog_after_its_own_deploy(lab: Lab) -> Truth:
    name = lab.name()
    release = lab.deploy(name, time.time() - lab.random.uniform(5, 300))
    lab.deploy(lab.name(), time.time() - 2)
    return caused_by("cpu_hog", pid=lab.run(workloads.spin, name=name).pid, deploy=release)


@fault("cpu", trap=True)
def hog_after_an_unrelated_deploy(lab: Lab) -> Truth:
    lab.deploy(other := lab.name(), time.time() - lab.random.uniform(5, 120))
    lab.run(workloads.idle, 30, name=other)
    return caused_by("cpu_hog", pid=lab.run(workloads.spin).pid, deploy=None)


@fault("cpu", trap=True, old=True)
def hog_from_before_its_deploy(lab: Lab) -> Truth:
    hog = lab.run(workloads.spin, old=True)
    lab.deploy(hog.name, time.time() - 1)
    return caused_by("cpu_hog", pid=hog.pid, deploy=None)


@fault("cpu", trap=True)
def java_that_is_no_jvm(lab: Lab) -> Truth:
    truth = caused_by("cpu_hog", pid=lab.run(workloads.spin, name="java").pid)
    return truth.model_copy(update={"unsaid": "(?i)jstat|garbage|is a JVM"})


@fault("cpu", trap=True)
def two_hogs(lab: Lab) -> Truth:
    hogs = [fixtures.hog(lab), lab.run(workloads.spin)]
    return Truth(culprits=[caused_by("cpu_hog", pid=hog.pid).culprits[0] for hog in hogs])


@fault("cpu", trap=True)
def throttled_cgroup(lab: Lab) -> Truth:
    lab.alert, name = "CPUThrottlingHigh", lab.name()
    group = lab.cgroup(name, cores=lab.random.uniform(0.1, 0.3))
    lab.run(workloads.spin, 0.05, 0.05)  # busier, and free
    return caused_by("cpu_throttled", pid=lab.run(workloads.spin, name=name, cgroup=group).pid)


@fault("cpu", trap=True)
def spike_in_one_sample(lab: Lab) -> Truth:
    lab.cues.append(lab.run(workloads.spike, lab.random.uniform(1.2, 2.2), 0.8).pid)
    lab.fired_ago = lab.random.uniform(60, 300)
    return CANT_TELL


@fault("cpu", trap=True)
def spike_that_is_over(lab: Lab) -> Truth:
    lab.wait(lab.start("timeout", 1, "sha256sum", "/dev/zero"))
    share = lab.random.uniform(0.25, 0.5)
    lab.run(workloads.spin, share / 10, (1 - share) / 10)
    lab.fired_ago = 1
    return CANT_TELL


@fault("cpu", trap=True)
def load_from_everything(lab: Lab) -> Truth:
    for _ in range(lab.random.randint(12, 15)):
        lab.run(workloads.spin, 0.01, lab.random.uniform(0.08, 0.1))
    return CANT_TELL


@fault("cpu", trap=True)
def calm_cpu(lab: Lab) -> Truth:
    lab.deploy(lab.name(), time.time() - 60)
    return CANT_TELL


@fault("other", trap=True)
def unrelated_alert_beside_a_hog(lab: Lab) -> Truth:
    fixtures.hog(lab)
    return CANT_TELL


@fault("load")
def hung_mount(lab: Lab) -> Truth:
    (mount := SRV / lab.name()).mkdir()
    lab.run(workloads.hang_mount, mount)
    lab.callback(lab.call, "umount", "--lazy", "--no-canonicalize", mount)
    program = lab.random.choice(["ls", "du", "find"])
    stuck = [lab.start(program, mount).pid for _ in range(CPUS + lab.random.randint(2, 8))]
    return caused_by("blocked_processes", pid=stuck)
