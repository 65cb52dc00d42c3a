"""Model-labelled claims written after the rules. docs/reference/claims.md gives their figures."""

# evidence (a sentence, or a tool's JSON), what it supports, what it doesn't
UNSEEN = [
    (
        "Backend 5120 has waited 48 s for a lock on orders that backend 4977 holds.",
        [
            "Backend 5120 waited 48 s for a lock.",
            "Backend 4977 holds a lock on orders.",
            "The lock on orders is held by backend 4977.",
            "For 48 s, backend 5120 has been waiting for backend 4977.",
        ],
        [
            "Backend 4977 waited 48 s for a lock.",
            "Backend 5120 holds a lock on orders.",
            "The lock on orders is held by backend 5120.",
            "Backend 4977 is waiting for backend 5120.",
        ],
    ),
    (
        "The replica db-2 is 340 s behind db-1, and has 12 GiB of WAL to replay.",
        ["db-2 is 340 s behind.", "db-2 has 12 GiB of WAL to replay.", "db-2 is behind db-1."],
        ["db-1 is 340 s behind db-2.", "db-1 has 12 GiB to replay.", "db-2 is 12 s behind."],
    ),
    (
        "The pod cart-7d9 restarted 14 times on node-3; the pod cart-x41 restarted 2 times.",
        [
            "cart-7d9 restarted 14 times.",
            "On node-3, cart-7d9 has restarted 14 times.",
            "There were 2 restarts of cart-x41.",
        ],
        [
            "cart-x41 restarted 14 times.",
            "cart-7d9 restarted 2 times on node-3.",
            "There were 14 restarts of cart-x41.",
        ],
    ),
    (
        "Redis uses 1.9 GiB of its 2.0 GiB limit and evicted 8400 keys, with 310 clients.",
        [
            "Redis evicted 8400 keys.",
            "The limit of Redis is 2.0 GiB, and it uses 1.9 GiB.",
            "8400 keys were evicted by Redis.",
            "Redis has 310 clients.",
        ],
        [
            "Redis evicted 310 keys.",
            "The limit of Redis is 1.9 GiB.",
            "Redis uses 2.0 GiB of its 1.9 GiB limit.",
            "Redis has 8400 clients.",
        ],
    ),
    (
        "checkout sent 950 requests to pricing, and 610 of them failed.",
        [
            "950 requests were sent to pricing by checkout.",
            "610 of the 950 requests failed.",
            "checkout sent requests to pricing.",
        ],
        [
            "pricing sent 950 requests to checkout.",
            "950 requests failed.",
            "checkout sent 610 requests to pricing.",
        ],
    ),
    (
        "eth1 had 75 errors and 4 drops in 91000 packets.",
        ["There were 75 errors on eth1.", "In 91000 packets, eth1 had 4 drops and 75 errors."],
        ["eth1 had 4 errors.", "eth1 had 75 drops and 4 errors in 91000 packets."],
    ),
    (
        "The deploy of v2.8.0 came 40 s before the alert, and replaced v2.7.3.",
        ["v2.7.3 was replaced by v2.8.0.", "The deploy came 40 s before the alert."],
        ["v2.7.3 replaced v2.8.0.", "The deploy came 40 s after the alert."],
    ),
    (
        [
            {"name": "mail", "depth": 7200, "consumers": 1},
            {"name": "sms", "depth": 15, "consumers": 6},
        ],
        [
            "The mail queue has a depth of 7200.",
            "sms has 6 consumers and a depth of 15.",
            "Only 1 consumer serves mail, which holds 7200 messages.",
        ],
        [
            "The sms queue has a depth of 7200.",
            "mail has 6 consumers.",
            "sms has 15 consumers and a depth of 6.",
        ],
    ),
    (
        {"order_id": "A-77", "total": "64.50", "shipping": "4.50", "tracking": "ZX-19"},
        [
            "Order A-77 came to 64.50, including 4.50 for shipping.",
            "Shipping for A-77 cost 4.50.",
            "You can follow A-77 with the tracking number ZX-19.",
        ],
        [
            "The total of A-77 is 4.50.",
            "Shipping for A-77 cost 64.50.",
            "Order ZX-19 has the tracking number A-77.",
        ],
    ),
    (
        {"host": "api-4", "days_left": 9, "issuer": "R11", "renewals": 3},
        ["The certificate of api-4 has 9 days left.", "R11 issued it, and it had 3 renewals."],
        ["The certificate of api-4 has 3 days left.", "api-4 had 9 renewals."],
    ),
]
