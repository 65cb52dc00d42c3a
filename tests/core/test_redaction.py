"""Secrets as servers print them, and text that only looks like one. All are made up."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firsthand import Alert
from firsthand.agents.evidence import storable
from firsthand.core import redact as redaction
from firsthand.core.redact import MASK, join_arguments, redact

WORD, RANDOM = "madeup", "MadeUp0MadeUp1MadeUp2MadeUp3MadeUp4"

# Each «...» is the secret, and all around it must stay.
SECRETS = [
    "DB_PASS=«madeup» DB_USER=app",
    "export SMTP_PASS=«'made up'»",
    "user=app pass=«madeup» host=db",
    "dbpass=«madeup»",
    "ROOT_PW=«123456»",
    '{"dbPass": «"made\\"up"», "port": 5432}',
    '{\\"db_pass\\":«\\"madeup\\"»}',
    "  pass: «madeup1»",
    "password    =   «madeup»",
    "password:\t«madeup»",
    "password=«made&up»&user=app",
    'cut short: password=«"madeup»',
    "next=%2F%3Fpassword%3D«madeup»",
    "数据库密码：«madeup»",
    "İİİ DB_PASS=«madeup» İ",
    "<password>«made up»</password>",
    '{"name": "DB_PASS", "value": «"madeup"»}',
    "- name: DB_PASSWORD\n  value: «madeup»",
    '<add key="Password" value=«"madeup"» />',
    "['app', '--db-pass', «'madeup'», '--port', '1']",
    "routing_key=«madeup» severity=critical",
    '{"routing_key":«"0123456789abcdef0123456789abcdef"»}',
    "NEW_RELIC_LICENSE_KEY=«madeup»",
    "client-key-data: «madeup»",
    f"MAILER_KEY=«{RANDOM}»",
    f"API_TOKEN_STAGING=«{RANDOM}»",
    f'"auth": «"{RANDOM}=="»',
    f"GET /a?sv=1&sig=«{RANDOM}»&se=2",
    f"invalid token «{RANDOM}» from 10.0.0.1",
    "requirepass «madeup»",
    'masterauth «"made up"»',
    "redis-server *:6379 --masterauth «madeup» --port 1",
    "CONFIG SET requirepass «madeup»",
    '[0 10.0.0.1:5] "config" "set" "requirepass" «"madeup"»',
    "sentinel auth-pass main «madeup»",
    "REDISCLI_AUTH=«madeup»",
    "AUTH «madeup»",
    "AUTH «default madeup»\nPING",
    "sent 'AUTH «madeup»' to the cache",
    "command AUTH «madeup1» was refused",
    "HELLO 3 AUTH «app madeup1» SETNAME web",
    "127.0.0.1:6379> auth «madeup»",
    "redis-cli -h cache auth «madeup»",
    '[0 10.0.0.1:5] "AUTH" «"app" "madeup"»',
    "*2\r\n$4\r\nAUTH\r\n«$6\r\nmadeup\r\n»*1",
    r'write(3, "*2\r\n$4\r\nAUTH\r\n«$6\r\nmadeup\r\n»", 26)',
    "ACL SETUSER app on >«madeup» ~*",
    f"AUTH PLAIN «{RANDOM}»",
    "postgres://app:«made/up»@db:5432/orders",
    "redis://:«/made+up/=»@cache/0",
    "amqp://app:«ma@de/up»@queue/shop",
    "smtp://app@shop.example:«madeup»@mail",
    "amqp://a:«made/up»@one/v,amqp://a:«made/up»@two/v",
    "postgres://app:«madeup»@db/orders?owner=a@shop.example",
    f"https://«{RANDOM}»@git.example/shop.git",
    "app:«made/up»@tcp(db:3306)/shop",
    "jdbc:oracle:thin:app/«madeup»@db:1521",
    "https://discord.com/api/webhooks/«1/madeup»",
    "https://api.telegram.org/bot«1:madeup»/sendMessage",
    "valkey-cli -h cache -a «madeup» ping",
    "docker login -u app -p «madeup» registry.example",
    "mongosh -p «madeup» shop",
    "ldapsearch -D cn=app -w «madeup»",
    "curl -s \\\n  -su app:«madeup» localhost",
    "CREATE USER app IDENTIFIED WITH caching_sha2_password BY «'madeup'»;",
    "machine git.example login app password «madeup»",
    "a «-----BEGIN PGP PRIVATE KEY BLOCK-----\nmadeup\n-----END PGP PRIVATE KEY BLOCK-----» b",
    "a «-----BEGIN RSA PRIVATE KEY-----\nmadeup\n-----END RSA PRIVATE KEY-----» b",
    *(f"refused «{prefix}{RANDOM}»." for prefix in ("AIza", "ghu_", "hvs.", "glsa_", "npm_")),
]

ORDINARY = [
    "passed=3 failed=0 bypass=cache compass=north",
    "pass=12 fail=0",
    "pass=1200, fail=3",
    "first_pass=done gc_pass=marking",
    "--- PASS: TestLogin2 (0.01s)",
    "second pass: done",
    "e2fsck: Pass 1: Checking inodes",
    "proxy_pass http://app:8080;",
    "AUTH failed",
    "AUTH failed: WRONGPASS invalid username-password pair",
    "NOAUTH Authentication required.",
    "ERR AUTH <password> called without any password configured",
    "lost connection after AUTH from unknown[10.0.0.1]",
    "pam_unix(sshd:auth): authentication failure; uid=0",
    "auth=failed auth_method=scram-sha-256",
    "requirepass is not set",
    "routing_key=orders.created exchange=shop",
    "signing_key=/etc/shop/signing.pem",
    "open /etc/shop/master.key: input/output error",
    "license_key: invalid",
    "key=user:1042:cart max_tokens=1500",
    f"idempotency_key={RANDOM} public_key={RANDOM} key_id={RANDOM}",
    f"Accepted publickey for app: ED25519 SHA256:{RANDOM}",
    f"charge ch_{RANDOM} in container {'0123456789abcdef' * 4}",
    "SigCgt:\t00000001000004ec",
    "http://registry:4873/@shop/cart docker://registry:5000/app@sha256:abc",
    "http://[::1]:8080/users/a@shop.example",
    '{"url":"http://db:x/","owner":"a@shop.example"}',
    "ssh://git@git.example:22/shop.git",
    "npm_config_cache_directory hf_hub_download_timeout",
    "docker run -p 8080:80 mongo",
    '["password", "email"]',
]


@pytest.mark.parametrize("marked", SECRETS)
def test_a_secret_goes_and_the_text_around_it_stays(marked):
    expected = re.sub(r"(?s)«.*?»", MASK, marked)
    assert redact(re.sub("[«»]", "", marked)) == expected == redact(expected)


@pytest.mark.parametrize("text", ORDINARY)
def test_what_only_looks_like_a_secret_stays(text):
    assert redact(text) == text


def test_names_count_in_labels_results_and_arguments():
    pairs = {"DB_PASS": WORD, "routing_key": WORD, "bypass": WORD, "pass": "3", "key": RANDOM}
    expected = pairs | {"DB_PASS": MASK, "routing_key": MASK}
    assert Alert(name="A", labels=pairs).labels == storable(pairs) == expected
    assert storable({"pass": ["test_a"]}) == {"pass": ["test_a"]}
    arguments = ["redis-server", "--requirepass", "made up", "DB_PASS=made up", "--port", "1"]
    assert join_arguments(arguments) == f"redis-server --requirepass {MASK} DB_PASS={MASK} --port 1"


_PIECES = sorted({p for text in SECRETS + ORDINARY for p in re.findall(r"\w+|[^\w«»]", text)})
_TEXTS = [re.sub("[«»]", "", text) for text in SECRETS]


@settings(max_examples=max(1000, settings().max_examples))
@given(st.lists(st.sampled_from([*_PIECES, *_TEXTS, MASK, *" =:'\"\n" * 20]), max_size=12))
def test_redacted_text_is_the_same_wherever_it_is_read_again(pieces):
    once = redact("".join(pieces))
    assert redact(once) == once
    with redaction.as_stored():
        assert redact(once) == once


def test_command_output_that_is_parsed_loses_nothing(corpus):
    for tool in ("df", "free", "iostat", "lsof", "mount", "pidstat", "ss", "top", "vmstat"):
        texts = [path.read_text(errors="replace") for path in corpus.glob(f"commands/{tool}/*.out")]
        assert texts and list(map(redact, texts)) == texts, tool
