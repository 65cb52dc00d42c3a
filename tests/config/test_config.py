import pytest

from firsthand import FirsthandPlugin, InputError, Settings
from support.linux import COLLECTORS, KINDS, template_for


def load(tmp_path, text):
    (tmp_path / "firsthand.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return Settings.load()


def test_a_file_saved_on_windows_is_read_and_paths_are_relative_to_it(tmp_path):
    settings = load(tmp_path, b'\xef\xbb\xbflogs = ["app/*.log"]\r\n[thresholds]\r\ncpu = 60\r\n')
    assert (settings.logs, settings.thresholds.cpu) == ((f"{tmp_path}/app/*.log",), 60)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lookbak_minutes = 5", "lookbak_minutes: unknown key"),
        ("[budget]\nmax_step = 5", "budget.max_step: unknown key"),
        ("[thresholds]\ndisk = 0.8", "thresholds.disk"),
        ("logs = [", "not valid TOML"),
        (b'logs = ["caf\xe9"]', "Save it as UTF-8"),
        ("format = 2", "format"),
        ("lookback-minutes = 5", "the keys here are format, .*lookback_minutes"),
        ('[[planned]]\nSchedule = "a"', r"planned.0.Schedule: .*name, command, schedule"),
        ("[runbooks.a.parameters.b]\nmaxi = 1", "b.maxi: unknown key .*type, choices"),
        ("[notify]\nslack = 1", r"notify.slack: unknown key .*slack_channel, webhook\)"),
        ('[notify]\nwebhook = "hook"', "notify.webhook: write a URL"),
        ("[serve]\nfix = True", r"^firsthand.toml is not .*line 2.*See docs/"),
        ('lookback_minutes = "30m"', "^firsthand.toml: lookback_minutes: .*number.*See docs/"),
        ('logs = "a.log"', "logs: write a list"),
        ("thresholds = 5", "thresholds: write a table"),
        ('approval.by_action.refunds = ["alice"]', "write refund, not refunds"),
        ('[[kinds]]\nkind = "cpu"\nname = "("', "can't be used"),
        (
            '[[planned]]\nname = "a"\ncommand = "b"\nminutes = 1\nschedule = "nightly"',
            "not a cron schedule",
        ),
        ('[templates.cpu]\nbase = ["nope"]', "'nope', which doesn't exist"),
        ('[collectors.top]\ncommand = ["x"]', "named 'top' already"),
        ('[collectors."../x"]\ncommand = ["x"]', "should match pattern"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        FirsthandPlugin(load(tmp_path, text))


def test_a_named_file_must_exist():
    with pytest.raises(InputError, match="No such file"):
        Settings.load("absent.toml")


def test_a_model_needs_a_key_or_a_server(monkeypatch):
    monkeypatch.setenv("FIRSTHAND_MODEL", "any")
    with pytest.raises(InputError, match="OPENAI_API_KEY"):
        FirsthandPlugin()


def test_an_override_replaces_only_the_list_that_it_gives(tmp_path):
    template = template_for("cpu", load(tmp_path, "[templates.cpu]\nextended = []").templates)
    assert (template.base, template.extended) == (template_for("cpu", {}).base, ())


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_has_three_to_five_base_collectors(kind):
    template = template_for(kind, {})
    assert 3 <= len(template.base) <= 5
    assert set(template.base + template.extended) <= COLLECTORS.keys()
