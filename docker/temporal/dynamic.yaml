# The width of PostgreSQL's id columns. A longer id is then refused, not retried for ever.
limit.maxIDLength: [{value: 255}]
