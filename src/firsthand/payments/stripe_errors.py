"""What each of Stripe's errors says about whether a request took effect."""

from typing import TYPE_CHECKING

from firsthand.actions.interface import ActionError, Failure

if TYPE_CHECKING:
    import stripe


def classed(error: "stripe.StripeError") -> ActionError:
    import stripe

    status = error.http_status
    headers = {name.lower(): value for name, value in (error.headers or {}).items()}
    retry, replayed = headers.get("stripe-should-retry"), headers.get("idempotent-replayed")
    if status is None:
        if _never_connected(error):
            return ActionError(Failure.TRANSIENT, "Stripe can't be reached.")
        return ActionError(Failure.TIMEOUT, "Stripe's reply did not come.")
    if isinstance(error, stripe.RateLimitError) or status == 429:
        failure = Failure.RATE_LIMIT
    elif status >= 500 or status in (408, 409):  # a 409 is the same key, still at work
        failure = Failure.TIMEOUT
    elif status in (401, 403):
        failure = Failure.AUTH
    elif status not in (400, 402, 404) or not error.json_body:  # a proxy's, or garbled
        failure = Failure.UNREADABLE
    elif retry == "true":
        failure = Failure.TRANSIENT
    else:
        failure = Failure.BAD_PARAMETER if status == 404 else Failure.REFUSED
    # Its message for a bad key quotes part of the key.
    said = "Check STRIPE_API_KEY and its permissions." if status == 401 else error.user_message
    return ActionError(
        failure,
        f"Stripe answered {status}. {(said or '')[:300]}",
        request_id=error.request_id,
        resend=retry != "false" and replayed != "true",
    )


def _never_connected(error: BaseException | None) -> bool:
    from urllib3.exceptions import ConnectTimeoutError

    while error and not isinstance(error, ConnectTimeoutError):  # a refused connection is one
        error = error.__cause__ or error.__context__
    return error is not None
