import pytest

from firsthand.core.literals import without_data, without_literals


@pytest.mark.parametrize(
    ("sql", "kept"),
    [
        (
            "SELECT a1 FROM t2 WHERE b = 'it''s' AND c IN (1, 2.5e-3)",
            "SELECT a1 FROM t2 WHERE b = ? AND c IN (?)",
        ),
        ('SELECT "Name 1" FROM t WHERE id = $1', 'SELECT "Name 1" FROM t WHERE id = $1'),
        (r"SELECT E'a\'b', 'c:\', 'd'", "SELECT ?"),
        ("DO $x$ a $$ b $x$; SELECT $$c$$", "DO ?; SELECT ?"),
        ("SELECT 1 /* ann@example.com */ -- bo\nFROM t", "SELECT ? FROM t"),
        ("INSERT INTO t VALUES ('cut off in the mid", "INSERT INTO t VALUES (?"),
    ],
)
def test_values_go_and_names_stay(sql, kept):
    assert without_literals(sql) == kept


def test_in_mysql_double_quotes_and_backslashes_make_values_too():
    sql = r"""UPDATE `t 1` SET a = "ann", b = 'it\'s', c = 0xCAFE # bo"""
    assert without_literals(sql, mysql=True) == "UPDATE `t 1` SET a = ?, b = ?, c = ?"


@pytest.mark.parametrize(
    "error",
    [
        "DETAIL:  Key (email)=(ann@example.com) already exists.",
        "(1062, \"Duplicate entry 'ann@example.com' for key 'email'\")",
        "LINE 1: SELECT * FROM nope WHERE email = 'ann@example.com'",
        "[SQL: UPDATE t SET a = %s] [parameters: ('ann@example.com',)]",
        'invalid input syntax for type integer: "ann@example.com"',
        "Command # 1 (SET ann@example.com x) of pipeline caused error",
        "Error on query. Query: 'INSERT INTO t VALUES (\"ann@example.com\")'",
    ],
)
def test_an_error_keeps_no_stored_value(error):
    assert "ann" not in without_data(error) and without_data(error)[:4] == error[:4]


def test_an_error_that_quotes_no_data_is_kept_whole():
    error = "could not select a server: can't connect to '127.0.0.1', port 5432 (111)"
    assert without_data(error) == error
