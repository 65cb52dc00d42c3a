#!/bin/sh
# The lab's application: `shop serve`, `shop migrate` or `shop export`, set up by its environment.

log() { echo "$(date -u +%Y-%m-%dT%H:%M:%SZ) $*"; }
fatal() { log "FATAL $*" >&2; exit 1; }
pause() { sleep "$1" & wait $!; } # unlike a plain sleep, a signal interrupts it
trap 'log "INFO shutting down"; exit 143' TERM

task=$1
shift
for flag; do
  case $flag in
    --verbose | --batch-size=*) ;;
    *) echo "flag provided but not defined: ${flag%%=*}" >&2; exit 2 ;;
  esac
done

log "INFO starting shop $task"
[ "$REGION" ] || fatal "the environment variable REGION is required"
case ${WORKERS:=4} in *[!0-9]*) fatal "WORKERS must be a number, not \"$WORKERS\"" ;; esac
if [ -f /etc/shop/shop.conf ]; then
  unknown=$(grep -vE '^(currency|timeout) *=' /etc/shop/shop.conf | head -1)
  [ -z "$unknown" ] || fatal "/etc/shop/shop.conf: unknown setting \"${unknown%% *}\""
fi
if [ "$DATABASE_ADDR" ]; then
  error=$(nc -w 2 "${DATABASE_ADDR%:*}" "${DATABASE_ADDR#*:}" 2>&1 </dev/null) ||
    fatal "cannot connect to the database at $DATABASE_ADDR: ${error#nc: }"
fi
[ -z "$CACHE_MB" ] || cache=$(head -c "${CACHE_MB}m" /dev/zero | tr '\0' x)
[ -z "$SCRATCH_MB" ] || head -c "${SCRATCH_MB}m" /dev/zero >"${SCRATCH_DIR:-/tmp}/scratch"
[ -z "$WARM_UP_SECONDS" ] || { log "INFO loading the catalogue"; pause "$WARM_UP_SECONDS"; }

if [ "$task" != serve ]; then
  log "INFO $task finished"
  exit
fi

error=$(mkdir -p /tmp/www 2>&1) || fatal "$error"
cd /tmp/www
echo ok | tee index.html healthz >ready
httpd -p "${LISTEN:=0.0.0.0:8080}"
log "INFO listening on $LISTEN"

# It is ready only while the service that it calls answers.
while [ "$UPSTREAM_URL" ]; do
  if error=$(timeout 5 wget -qO /dev/null "$UPSTREAM_URL" 2>&1); then
    echo ok >ready
  else
    log "ERROR GET $UPSTREAM_URL failed: ${error:-timed out}"
    rm -f ready
  fi
  pause 3
done
while [ "$TRACES_URL" ]; do
  error=$(timeout 5 wget -qO /dev/null "$TRACES_URL" 2>&1) ||
    log "ERROR dropped spans, since $TRACES_URL failed: $error"
  pause 3
done
pause 86400
