"""All that is asked of PostgreSQL 12 or later. None of it reads a user's table."""


def _age(column: str) -> str:
    return f"greatest(0, extract(epoch FROM clock_timestamp() - {column}))::float8"


def _since(column: str) -> str:
    return f"CASE WHEN {column} IS NOT NULL THEN {_age(column)} END"


SESSIONS = f"""
SELECT pid AS id, coalesce(usename, '') AS "user", coalesce(datname, '') AS database,
  CASE backend_type WHEN 'client backend' THEN application_name ELSE backend_type END
    AS application,
  coalesce(host(client_addr), '') AS address, nullif(client_port, -1) AS port,
  {_age("backend_start")} AS seconds, coalesce(state = 'active', false) AS active,
  coalesce(state, '') AS state, coalesce(wait_event_type || ':' || wait_event, '') AS wait,
  CASE WHEN state = 'idle' THEN '' ELSE left(query, 1000) END AS query,
  {_age("query_start")} AS query_seconds, query_start::text,
  {_since("xact_start")} AS transaction_seconds, xact_start::text AS transaction_start,
  coalesce(wait_event_type = 'Lock', false) AS locked_out
FROM pg_stat_activity
WHERE pid <> pg_backend_pid() AND backend_type IN ('client backend', 'autovacuum worker')
  AND (%(all)s OR state <> 'idle') AND (%(pid)s::int IS NULL OR pid = %(pid)s)
ORDER BY state = 'idle', xact_start LIMIT 1000"""

# pg_blocking_pids briefly locks the lock manager, so it is asked of few sessions.
BLOCKERS = """
WITH locks AS (
  SELECT pid, relation, granted, locktype FROM pg_locks
  WHERE pid = ANY(%(pids)s) AND relation IS NOT NULL AND (NOT granted OR locktype = 'tuple')
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
SELECT waiter AS id, pg_blocking_pids(waiter) AS blockers,
  (SELECT relname FROM locks JOIN pg_class ON oid = relation WHERE pid = waiter LIMIT 1) AS "table"
FROM unnest(%(pids)s::int[]) AS waiter"""

_WAL = "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END"

COUNTERS = """
SELECT sum(deadlocks)::bigint AS deadlocks, sum(temp_bytes)::bigint AS temp_bytes
FROM pg_stat_database"""

STATE = {
    "server": f"""
        SELECT current_setting('server_version') AS version, pg_is_in_recovery() AS standby,
          {_age("pg_postmaster_start_time()")} AS uptime,
          pg_has_role('pg_read_all_stats', 'usage') AS sees_all,
          (SELECT count(*) FROM pg_stat_activity
           WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()) AS connections""",
    "settings": """
        SELECT name, reset_val AS value FROM pg_settings WHERE name IN (
          'max_connections', 'superuser_reserved_connections', 'reserved_connections', 'autovacuum',
          'default_transaction_read_only', 'synchronous_standby_names', 'statement_timeout',
          'autovacuum_freeze_max_age', 'work_mem')""",
    "overrides": """
        SELECT rolname AS role, datname AS database, setting
        FROM pg_db_role_setting LEFT JOIN pg_roles r ON r.oid = setrole
          LEFT JOIN pg_database d ON d.oid = setdatabase, unnest(setconfig) AS setting
        WHERE setting ~ '^(default_transaction_read_only|statement_timeout)=' LIMIT 50""",
    "limits": """
        SELECT * FROM (
          SELECT 'ROLE' AS kind, rolname AS name, rolconnlimit AS most,
            (SELECT count(*) FROM pg_stat_activity WHERE usename = rolname) AS used
          FROM pg_roles WHERE rolconnlimit >= 0 AND rolcanlogin AND rolname <> current_user
          UNION ALL
          SELECT 'DATABASE', datname, datconnlimit,
            (SELECT count(*) FROM pg_stat_activity a WHERE a.datname = d.datname)
          FROM pg_database d WHERE datconnlimit >= 0) AS limits
        ORDER BY most - used LIMIT 20""",
    "held": """
        SELECT pid, mode, coalesce(relname, locktype) AS name
        FROM pg_locks l LEFT JOIN pg_class c ON c.oid = relation
          AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
        WHERE granted AND mode <> 'AccessShareLock' AND locktype IN ('relation', 'advisory')
          AND coalesce(relkind, 'r') IN ('r', 'p', 'm') LIMIT 500""",
    "prepared": f"""
        SELECT gid, owner, database, {_age("prepared")} AS seconds, age(transaction) AS xid_age
        FROM pg_prepared_xacts ORDER BY prepared LIMIT 20""",
    "standbys": f"""
        SELECT application_name AS name, host(client_addr) AS address, state, sync_state,
          pg_wal_lsn_diff({_WAL}, replay_lsn)::bigint AS bytes,
          extract(epoch FROM replay_lag)::float8 AS seconds, age(backend_xmin) AS xid_age
        FROM pg_stat_replication LIMIT 50""",
    "replay": f"""
        SELECT pg_is_wal_replay_paused() AS paused,
          (SELECT status FROM pg_stat_wal_receiver) AS receiver,
          pg_wal_lsn_diff(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn())::bigint AS bytes,
          {_since("pg_last_xact_replay_timestamp()")} AS seconds
        WHERE pg_is_in_recovery()""",
    "slots": f"""
        SELECT slot_name AS name, active, pg_wal_lsn_diff({_WAL}, restart_lsn)::bigint AS bytes,
          greatest(age(xmin), age(catalog_xmin)) AS xid_age
        FROM pg_replication_slots ORDER BY 3 DESC NULLS LAST LIMIT 20""",
    "archiver": f"""
        SELECT failed_count AS failures, last_failed_wal AS segment,
          {_since("last_failed_time")} AS seconds,
          (SELECT count(*) FROM pg_ls_archive_statusdir() WHERE name LIKE '%.ready')
            * pg_size_bytes(current_setting('wal_segment_size')) AS bytes
        FROM pg_stat_archiver WHERE last_failed_time > coalesce(last_archived_time, '-infinity')""",
    "horizons": """
        SELECT pid, greatest(age(backend_xmin), age(backend_xid)) AS xid_age FROM pg_stat_activity
        WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
          AND coalesce(backend_xmin, backend_xid) IS NOT NULL ORDER BY 2 DESC LIMIT 3""",
    "oldest": """
        SELECT datname AS name, greatest(age(datfrozenxid), mxid_age(datminmxid)) AS xid_age
        FROM pg_database ORDER BY 2 DESC LIMIT 1""",
    "dead": """
        SELECT format('%I.%I', schemaname, relname) AS name, n_dead_tup AS dead, n_live_tup AS live,
          EXISTS (SELECT FROM pg_class, unnest(reloptions) AS one WHERE oid = relid
                  AND one ~ '^autovacuum_enabled=(f|off|no|0)') AS switched_off
        FROM pg_stat_user_tables WHERE n_dead_tup >= 1000 ORDER BY n_dead_tup DESC LIMIT 3""",
    "temporary": """
        SELECT substring(name FROM '^pgsql_tmp(\\d+)')::int AS pid, sum(size)::bigint AS bytes
        FROM pg_ls_tmpdir() GROUP BY 1 ORDER BY 2 DESC LIMIT 3""",
}
