#!/usr/bin/env bash
# Debian's Redis, PostgreSQL and RabbitMQ, for the gateway demo, the tests and the benchmarks. They
# listen on free loopback ports, and keep their data in a temporary folder.
# shellcheck disable=SC2155
set -euo pipefail

usage="usage: servers.sh with SERVERS COMMAND...   starts them, runs it, and cleans up
       servers.sh kill|start|pause|resume SERVER   from inside that command
SERVERS is some of redis,postgres,rabbitmq. The command gets REDIS_PORT, REDIS_PASSWORD,
POSTGRES_URL, AMQP_URL, and for TLS, AMQPS_URL, TLS_CERTIFICATE and TLS_KEY."

postgres_bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
# PostgreSQL refuses to be root.
unprivileged=()
((EUID)) || unprivileged=(setpriv --reuid=nobody --regid=nogroup --clear-groups)

is_bound() { grep -qsE "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$1") [0-9A-F:]+ ${2:-}" /proc/net/tcp{,6}; }
is_alive() { grep -qs '^State:.[^Z]' "/proc/$1/status"; }
port_of() { cat "$SERVERS/$1.port"; }

# Below those that the kernel gives to clients, so that none takes it during a restart.
choose_port() {
    local port
    until port=$((10000 + RANDOM % 20000)) && ! is_bound "$port" && ! grep -qsx "$port" "$SERVERS"/*.port; do :; done
    echo "$port" | tee "$SERVERS/$1.port"
}

# launch NAME COMMAND...  In a session of its own, so that Ctrl-C leaves the cleaning up to us.
launch() {
    (cd "$SERVERS" && exec setsid "${@:2}") </dev/null >>"$SERVERS/$1.log" 2>&1 &
    echo $! >"$SERVERS/$1.pid"
    disown
}

# await NAME COMMAND...
await() {
    until "${@:2}" >/dev/null 2>&1; do
        is_alive "$(<"$SERVERS/$1.pid")" || { tail -20 "$SERVERS/$1.log" >&2 && echo "$1 did not start" >&2 && exit 1; }
        sleep 0.05
    done
}

family_of() {
    echo "$1"
    for child in $(pgrep -P "$1"); do family_of "$child"; done
}

# signal SIGNAL NAME  Sets `family`.
signal() {
    family=()
    [[ -f $SERVERS/$2.pid ]] || return 0
    local pid
    pid=$(<"$SERVERS/$2.pid")
    [[ $1 == CONT ]] || kill -STOP "$pid" 2>/dev/null || true # so that it starts no more children
    mapfile -t family < <(family_of "$pid")
    kill "-$1" "${family[@]}" 2>/dev/null || true
}

kill_server() {
    signal KILL "$1"
    for pid in "${family[@]}"; do while is_alive "$pid"; do sleep 0.01; done; done
    rm -f "$SERVERS/$1.pid"
    local lock=$SERVERS/$1/postmaster.pid
    [[ -f $lock ]] || return 0
    ipcrm -m "$(awk 'NR == 7 { print $2 }' "$lock")" 2>/dev/null || true # PostgreSQL's shared memory
    rm "$lock"
}

prepare_redis() { export REDIS_PORT=$(choose_port redis) REDIS_PASSWORD=$password; }

start_redis() {
    launch redis redis-server --bind 127.0.0.1 --port "$(port_of redis)" --save '' \
        --requirepass "$(<"$SERVERS/password")"
}

await_redis() { await redis is_bound "$(port_of redis)" 0A; }

prepare_postgres() {
    export POSTGRES_URL=postgresql://tine:$password@127.0.0.1:$(choose_port postgres)/postgres
    mkdir "$SERVERS/postgres"
    ((EUID)) || chown nobody "$SERVERS/postgres" "$SERVERS/password"
    (cd "$SERVERS" && "${unprivileged[@]}" "$postgres_bin/initdb" -D postgres -U tine -A scram-sha-256 \
        --pwfile=password --no-sync -E UTF8 --locale=C) >>"$SERVERS/postgres.log"
}

start_postgres() {
    launch postgres "${unprivileged[@]}" "$postgres_bin/postgres" -D postgres -h 127.0.0.1 -k '' \
        -p "$(port_of postgres)" -c fsync=off -c shared_memory_type=mmap -c dynamic_shared_memory_type=mmap
}

await_postgres() { await postgres "$postgres_bin/pg_isready" -h 127.0.0.1 -p "$(port_of postgres)"; }

prepare_rabbitmq() {
    export AMQP_URL=amqp://tine:$password@127.0.0.1:$(choose_port rabbitmq)
    export AMQPS_URL=amqps://tine:$password@localhost:$(choose_port amqps)
    choose_port epmd >/dev/null
    choose_port erlang >/dev/null
    cat >"$SERVERS/rabbitmq.conf" <<END
listeners.tcp.1 = 127.0.0.1:$(port_of rabbitmq)
listeners.ssl.1 = 127.0.0.1:$(port_of amqps)
ssl_options.certfile = $TLS_CERTIFICATE
ssl_options.keyfile = $TLS_KEY
distribution.listener.interface = 127.0.0.1
default_user = tine
default_pass = $password
END
    launch epmd epmd -address 127.0.0.1 -port "$(port_of epmd)"
}

start_rabbitmq() {
    launch rabbitmq env HOME="$SERVERS" ERL_EPMD_PORT="$(port_of epmd)" ERL_EPMD_ADDRESS=127.0.0.1 \
        RABBITMQ_NODENAME=tine@localhost RABBITMQ_DIST_PORT="$(port_of erlang)" RABBITMQ_LOGS=- \
        RABBITMQ_CONFIG_FILE="$SERVERS/rabbitmq.conf" RABBITMQ_CONF_ENV_FILE=/dev/null \
        RABBITMQ_ADVANCED_CONFIG_FILE="$SERVERS/none.config" RABBITMQ_ENABLED_PLUGINS_FILE="$SERVERS/plugins" \
        RABBITMQ_MNESIA_BASE="$SERVERS/rabbitmq" RABBITMQ_LOG_BASE="$SERVERS" \
        RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false' \
        /usr/lib/rabbitmq/bin/rabbitmq-server
}

await_rabbitmq() {
    await rabbitmq is_bound "$(port_of rabbitmq)" 0A
    await rabbitmq is_bound "$(port_of amqps)" 0A
}

clean_up() {
    for name in redis postgres rabbitmq epmd; do kill_server "$name"; done
    rm -rf "$SERVERS"
}

# pass_on SIGNAL STATUS PID
pass_on() {
    kill "-$1" "$3" 2>/dev/null || true
    wait "$3" || exit "$2"
    exit 0
}

with() {
    local names password
    mapfile -t names < <(tr , '\n' <<<"$1" | sort -u)
    SERVERS=$(mktemp -d)
    export SERVERS
    trap clean_up EXIT
    trap 'exit 130' INT
    trap 'exit 143' TERM HUP
    chmod 711 "$SERVERS"
    umask 077
    password=$(od -An -tx8 -N8 /dev/urandom | tr -d ' ')
    echo "$password" >"$SERVERS/password"
    export TLS_CERTIFICATE=$SERVERS/certificate.pem TLS_KEY=$SERVERS/key.pem
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost \
        -addext subjectAltName=DNS:localhost -keyout "$TLS_KEY" -out "$TLS_CERTIFICATE" 2>"$SERVERS/openssl.log"
    for name in "${names[@]}"; do
        "prepare_$name"
        "start_$name"
    done
    for name in "${names[@]}"; do "await_$name"; done
    umask 022
    # In the background, since a trap would wait for it; and so SIGINT must be given back to it.
    env --default-signal=INT,QUIT "${@:2}" <&0 &
    local command=$!
    trap 'pass_on INT 130 "$command"' INT
    trap 'pass_on TERM 143 "$command"' TERM HUP
    wait "$command"
}

name='(redis|postgres|rabbitmq)'
[[ ${2:-} =~ ^$name$ || (${1:-} == with && ${2:-} =~ ^$name(,$name)+$) ]] || { echo "$usage" >&2 && exit 2; }
case ${1:-}/$#/${SERVERS:+inside} in
with/[12]/*) echo "$usage" >&2 && exit 2 ;;
with/*) with "${@:2}" ;;
kill/2/inside) kill_server "$2" ;;
start/2/inside) "start_$2" && "await_$2" ;;
pause/2/inside) signal STOP "$2" ;;
resume/2/inside) signal CONT "$2" ;;
*) echo "$usage" >&2 && exit 2 ;;
esac
