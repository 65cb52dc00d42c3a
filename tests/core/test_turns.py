import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from firsthand.core.turns import turn


def enter(patience, entered):
    with turn(patience):
        entered.set()


def test_a_thread_waits_for_its_turn():
    entered = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        with turn():
            pool.submit(enter, 60, entered)
            assert not entered.wait(0.1)
        assert entered.wait(30)


def test_a_turn_that_drags_on_is_passed_but_not_ended():
    passed, patient = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool, turn():
        pool.submit(enter, 0.01, passed).result(30)
        pool.submit(enter, 60, patient)
        assert passed.is_set()
        assert not patient.wait(0.1)


def test_an_error_ends_the_turn():
    entered = threading.Event()
    with pytest.raises(ZeroDivisionError), turn():
        raise ZeroDivisionError
    threading.Thread(target=enter, args=(60, entered), daemon=True).start()
    assert entered.wait(30)
