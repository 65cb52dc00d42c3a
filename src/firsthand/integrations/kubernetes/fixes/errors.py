"""Why an action is not done, and what an error says about its effect."""

from collections.abc import Iterator
from contextlib import contextmanager

from firsthand.actions.interface import ActionError, Failure
from firsthand.hosts.host import Unavailable
from firsthand.integrations.kubernetes.api import NoAnswer, Refused


class Objection(Exception):
    """Why it must not be done as things stand."""


@contextmanager
def classified(writes: bool = False) -> Iterator[None]:
    """Turns the API's errors into an action's. Only a write can leave the effect in doubt."""
    unclear = Failure.TIMEOUT if writes else Failure.TRANSIENT
    try:
        yield
    except Unavailable as error:
        raise ActionError(Failure.AUTH, f"The cluster can't be reached: {error}.") from None
    except NoAnswer as error:
        raise ActionError(unclear if error.sent else Failure.TRANSIENT, f"{error}.") from None
    except Refused as error:
        said = f"The API server answered {error.status}: {str(error).rstrip('.')}."
        if error.status in (401, 403):
            hint = "`firsthand doctor` names any RBAC rule that is lacking."
            raise ActionError(Failure.AUTH, f"{said} {hint}") from None
        failure = {409: Failure.TRANSIENT, 429: Failure.RATE_LIMIT}.get(
            error.status, unclear if error.status >= 500 else Failure.REFUSED
        )
        raise ActionError(failure, said) from None
