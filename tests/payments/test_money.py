import pytest
from hypothesis import given
from hypothesis import strategies as st

from firsthand import InputError
from firsthand.payments import money


@pytest.mark.parametrize(
    ("text", "currency", "minor"),
    [
        ("120", "CNY", 12000),
        ("120.5", "cny", 12050),
        ("1,200.00", "USD", 120000),
        (" 0.29 ", "USD", 29),
        (".5", "USD", 50),
        ("1,200,000", "USD", 120000000),
        ("1,20,000.10", "INR", 12000010),
        ("\uff11\uff12\uff10\uff0e\uff15", "CNY", 12050),
        ("1,200", "JPY", 1200),
        ("1200.00", "JPY", 1200),
        ("1.234", "KWD", 1234),
        ("90071992547409.91", "USD", 2**53 - 1),
    ],
)
def test_amounts_as_people_type_them_are_exact(text, currency, minor):
    assert money.read_amount(text, currency) == minor


@pytest.mark.parametrize(
    ("text", "currency", "said"),
    [
        ("1,200", "USD", "ambiguous"),
        ("1,200", "KWD", "ambiguous"),
        ("1.200", "USD", "too precise"),
        ("1.200", "JPY", "too precise"),
        ("120.505", "USD", "too precise"),
        ("120.5", "JPY", "too precise"),
        ("0", "USD", "above zero"),
        ("9" * 20, "USD", "at most"),
        ("1", "RMB", "no ISO 4217"),
        ("1", "XAU", "no ISO 4217"),
        *(
            (text, "USD", "not an amount")
            for text in [
                *("12,50", "1.200,00", "0,200.00", "1 200", "1_000", "1e3", "-5", "$5", "NaN"),
                *("", ".", "5.", "1.2.3", "1\u00b2", "\u0661\u0662", "9" * 5000),
            ]
        ),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_what_could_be_misread_is_refused(text, currency, said):
    with pytest.raises(InputError, match=said):
        money.read_amount(text, currency)


@given(st.integers(1, money.MAX_AMOUNT), st.sampled_from(["USD", "JPY", "KWD", "CLF"]))
def test_what_is_shown_reads_back(minor, currency):
    assert money.read_amount(*money.show(minor, currency).split()) == minor
