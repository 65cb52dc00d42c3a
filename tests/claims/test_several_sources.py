"""Free rewordings that draw on several pieces of evidence at once."""

import time

import pytest

from firsthand.claims.sources import Source
from firsthand.claims.text_claims import check_text

USAGE = Source.of_sentence(
    "pid 592 (tokend) used 95%, 97%, 96% of a core, 91% of the busy time; user 98%, kernel 3%."
)
HOST = Source.of_sentence(
    "The host's 2 CPUs were 54%, 52%, 53% busy (leaving out 4% for Firsthand itself):"
    " user 51%, kernel 6%, I/O wait 2%, steal 0%."
)
LATER = Source.of_sentence("A moment later pid 592 (tokend) used 93% of a core.")
TOP = Source.of_sentence("top shows pid 592 (tokend) at 94% of a core.")
MEMORY = Source.of_sentence(
    "4.6 GiB of 23.5 GiB of memory is in use (20%), beside 1.5 GiB of page cache; "
    "tmpfs and shared memory hold 57.1 MiB."
)
HOLDER = Source.of_sentence(
    "pid 161 (tiler, unit pricing@44d8f2.service) holds 246.1 MiB, 96% of what the "
    "cgroup /lab.slice/p.service has in use."
)
DISK = Source.of_sentence("/srv/app is 93% full: 73.8 MiB used, 5.2 MiB free.")
DUMP = Source.of_sentence(
    "The core dump /srv/app/core takes 26.4 MiB, 36% of the used space on /srv/app. "
    "It was last written 2 s ago."
)
KILL = Source.of_sentence(
    "The kernel killed pid 28960 (reports), holding 49.9 MiB, at 2026-12-26T12:05:11Z"
    " because the cgroup /q.service reached its memory limit of 189.0 MiB."
)
ASKED = Source.of_sentence(
    "pid 725 (sessiond, unit q.service) asked for the memory, and holds 167.0 MiB."
)
DEVICE = Source.of_sentence(
    "loop0 was 3% busy, reading 0 B/s and writing 55.0 MiB/s, at 1 ms a request; I/O wait was 5%."
)
WRITER = Source.of_sentence(
    "pid 553 (matcher) read and wrote 54.7 MiB/s, 99% of the traffic on loop0."
)
CLOSED = Source.of_sentence(
    "2807 connections to port 19091 were closed in the last minute; pid 211 (feedgen)"
    " listens there."
)
REFUND = Source.of_data(
    {
        "status": "SUCCEEDED",
        "what": "Refund 120.00 CNY of pay_1",
        "reason": "Refunded 120.00 CNY of pay_1 as rf_1, confirmed by a fresh read.",
        "params": {"payment": "pay_1", "amount": 12000, "currency": "CNY"},
        "ref": "rf_1",
        "verified": {"amount": 20000, "refunded": 12000},
        "version": "2",
    },
    "refund",
    {"order_id": "O-1", "amount": "120.00"},
)
ORDER = Source.of_data(
    {
        "order_id": "O-1",
        "paid": "200.00",
        "refundable": "200.00",
        "item": "kettle",
        "payment": "pay_1",
    },
    "get_order",
)
ORDERS = Source.of_data(
    [{"order_id": "O-1", "item": "kettle"}, {"order_id": "O-2", "item": "lamp"}], "list"
)
SPACE = Source.of_data({"bytes": 500, "total": 900}, "free", {"path": "/"})
WEB_1 = Source.of_data(
    {"status": 200, "latency_ms": 35, "version": "1.4.2"}, "health", {"host": "web-1"}
)
WEB_2 = Source.of_data(
    {"status": 503, "latency_ms": 900, "version": "1.4.1"}, "health", {"host": "web-2"}
)

TRUE = {
    "tokend is using 97% of a core and accounts for 91% of the host's busy time.": [USAGE, HOST],
    "The host's CPUs were 54% busy, with tokend (pid 592) responsible for 91% of that.": [
        USAGE,
        HOST,
    ],
    "The tokend process consumed 95% to 97% of a core.": [USAGE],
    "tokend used between 95% and 97% CPU": [USAGE, HOST],
    "pid 592 used 97% of a core, and top confirms it at 94%.": [USAGE, TOP],
    "A moment later it was still at 93% of a core.": [USAGE, LATER],
    "CPU usage of pid 592 was 95%, 97% and 96%.": [USAGE, HOST],
    "The host was 53% busy, mostly in user mode (51%).": [HOST],
    "pid 592 consistently used 93% of a core.": [USAGE, LATER, TOP],
    "tokend used 94% of a core.": [USAGE, LATER, TOP],
    "Process tokend (pid 592) used up to 97% of a core, with 98% user and 3% kernel time.": [
        USAGE,
        HOST,
    ],
    "91% of the busy time is due to pid 592": [USAGE, HOST],
    "tokend kept the CPUs 54% busy.": [USAGE, HOST],
    "tokend used 91% of the busy CPU time": [USAGE, HOST],
    "The busy time of the host was 54%": [USAGE, HOST],
    "Memory usage is 20%, with 4.6 GiB used of 23.5 GiB.": [MEMORY],
    "Of 23.5 GiB of memory, 4.6 GiB is in use.": [MEMORY],
    "tiler holds 246.1 MiB, which is 96% of the memory in use.": [MEMORY, HOLDER],
    "The host uses 4.6 GiB of its 23.5 GiB": [MEMORY],
    "tiler uses 246.1 MiB of memory": [MEMORY, HOLDER],
    "Total memory is 23.5 GiB": [MEMORY],
    "/srv/app is 93% full, and the core dump /srv/app/core takes 26.4 MiB of it.": [DISK, DUMP],
    "The core dump accounts for 36% of the used space on /srv/app.": [DISK, DUMP],
    "On /srv/app, 26.4 MiB is used by the core dump.": [DISK, DUMP],
    "/srv/app/core uses 26.4 MiB": [DISK, DUMP],
    "The used space on /srv/app is 73.8 MiB, and /srv/app/core takes 36% of it": [DISK, DUMP],
    "The core dump on /srv/app takes 26.4 MiB": [DISK, DUMP],
    "/srv/app holds a core dump of 26.4 MiB.": [DISK, DUMP],
    "/srv/app is 93% full because of /srv/app/core (26.4 MiB).": [DISK, DUMP],
    "/srv/app/core takes 26.4 MiB of the 73.8 MiB used.": [DISK, DUMP],
    "reports (pid 28960) was killed by the kernel when the cgroup reached its 189.0 MiB limit.": [
        KILL
    ],
    "sessiond holds 167.0 MiB of the 189.0 MiB limit, and reports was killed.": [KILL, ASKED],
    "The memory limit of the cgroup is 189.0 MiB": [KILL],
    "pid 725 asked for the memory and the kernel killed pid 28960.": [KILL, ASKED],
    "matcher accounts for 99% of the traffic on loop0, at 54.7 MiB/s.": [DEVICE, WRITER],
    "loop0 is writing 55.0 MiB/s, and 99% of it is from pid 553": [DEVICE, WRITER],
    "matcher is writing 54.7 MiB/s to loop0.": [DEVICE, WRITER],
    "feedgen listens on port 19091, where 2807 connections were closed.": [CLOSED],
    "The refund amount is 120.00 CNY for order O-1, reference rf_1.": [REFUND, ORDER],
    "We have refunded 120.00 CNY to your original payment method for your kettle.": [
        REFUND,
        ORDER,
        ORDERS,
    ],
    "Your refund of 120 CNY (rf_1) on order O-1 is complete; you paid 200.00.": [REFUND, ORDER],
    "We refunded 120.00 of the 200.00 paid.": [REFUND, ORDER],
    "We refunded 120.00 for O-1, but did not touch O-2.": [REFUND, ORDERS],
    "/ has 500 bytes free of 900 total.": [SPACE],
    "500 of 900 bytes are free": [SPACE],
    "The total is 900 bytes": [SPACE],
    "web-1 answers 200 in 35 ms on version 1.4.2, while web-2 returns 503.": [WEB_1, WEB_2],
    "Version 1.4.2 is on web-1 and 1.4.1 is on web-2": [WEB_1, WEB_2],
    "Unlike web-2, web-1 has status 200.": [WEB_1, WEB_2],
    "web-1 returned 200 with a latency of 35 ms": [WEB_1],
}

FALSE = {
    "The kernel killed pid 725.": [KILL, ASKED],
    "sessiond was killed by the kernel": [KILL, ASKED],
    "reports asked for the memory": [KILL, ASKED],
    "pid 28960 killed the kernel": [KILL],
    "sessiond holds 49.9 MiB": [KILL, ASKED],
    "pid 592 used 54% of a core": [USAGE, HOST],
    "The host was 97% busy": [USAGE, HOST],
    "pid 592 was 54% busy": [USAGE, HOST],
    "matcher wrote 55.0 MiB/s": [DEVICE, WRITER],
    "loop0 was 99% busy": [DEVICE, WRITER],
    "loop0 is reading 55.0 MiB/s": [DEVICE],
    "/srv/app/core takes 73.8 MiB": [DISK, DUMP],
    "/srv/app is 36% full": [DISK, DUMP],
    "tiler holds 4.6 GiB": [MEMORY, HOLDER],
    "23.5 GiB is in use": [MEMORY],
    "web-2 answers 200.": [WEB_1, WEB_2],
    "web-1 runs 1.4.1": [WEB_1, WEB_2],
    "We refunded 120.00 CNY for O-2.": [REFUND, ORDERS],
    "We refunded 200.00 CNY for O-1.": [REFUND, ORDER],
    "For O-2, we refunded 120.00 CNY.": [REFUND, ORDERS],
    "O-2: refund done. The amount is 120.00.": [REFUND, ORDERS],
    "web-1 has a latency of 200 ms": [WEB_1],
}


@pytest.mark.parametrize("text", TRUE)
def test_a_true_one_passes(text):
    assert check_text(text, TRUE[text], None) == []


@pytest.mark.parametrize("text", FALSE)
def test_a_false_one_is_refused(text):
    assert check_text(text, FALSE[text], None)


def test_a_record_deep_in_a_long_list_keeps_its_own_values():
    rows = Source.of_data([{"id": f"O-{n}", "paid": 5000 + n} for n in range(1200)], "orders")
    assert check_text("O-1100 paid 6100.", [rows], None) == []
    assert check_text("O-1100 paid 6101.", [rows], None)


@pytest.mark.parametrize("data", [list(range(5000)), "a 1 b-2 " * 4000], ids=["numbers", "text"])
def test_the_largest_result_is_checked_well_within_a_turn(data):
    started = time.process_time()
    check_text("1 " * 100, [Source.of_data({"v": data}, "tool")], None)
    assert time.process_time() - started < 5
