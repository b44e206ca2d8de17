#!/usr/bin/env bash
# The demo servers, on loopback. Each test ends by checking that its server stops cleanly.
PATH=$BUILD/demos:$PATH
export LC_ALL=C no_proxy='*'

start() {
    mkfifo announcement
    "$@" >announcement &
    server=$!
    trap 'kill -9 "$server" 2>/dev/null; rm -rf "$scratch"' EXIT
    read -r _ _ _ port <announcement
    url=http://127.0.0.1:$port
}

await_end() {
    wait "$server" || fail "the server ended with $?"
    trap 'rm -rf "$scratch"' EXIT
}

stop() { kill "$server" && await_end; }
get() { curl -sS "$url$1" "${@:2}"; }
status_of() { get "$@" -o /dev/null -w '%{http_code}'; }
connect() { exec {socket}<>"/dev/tcp/127.0.0.1/$port"; }
await_events() { until [[ $(get /events) == "$1"* ]]; do sleep 0.01; done; }

# Sends its input, and prints the statuses that come back until the server hangs up.
statuses() {
    connect
    cat >&"$socket"
    sed -nE 's/^HTTP\/1.1 ([0-9]+).*/\1/p' <&"$socket" | xargs
}

test_echo_server_returns_every_byte_and_stops_with_clients_connected() {
    start echo_server --port 0
    head -c 20000000 /dev/urandom >sent
    connect
    cat sent >&"$socket" &
    head -c 20000000 <&"$socket" | cmp - sent
    expect_failure "Address already in use" echo_server --port "$port"
    stop
}

test_http_routes_answer() {
    start http_server --port 0
    expect_equal "$(get /)" hello
    expect_equal "$(get '/fib?n=30')" 832040
    expect_equal "$(get '/later?ms=5') $(get '/thread?ms=5')" "done after 5 ms done after 5 ms"
    expect_equal "$(status_of /nowhere) $(status_of '/fib?n=93') $(status_of '/later?ms=1x')" "404 400 400"
    expect_equal "$(get / "$url/" -o a -o b -w '%{num_connects}')" 10
    expect_equal "$(get / --http1.0) $(get / --http2) $(status_of / --head)" "hello hello 200"
    head -c 1048576 /dev/urandom >body
    get /echo --data-binary @body | cmp - body
    get /echo --data-binary @body -H 'Transfer-Encoding: chunked' | cmp - body
    get /echo --data-binary @body -H 'Expect: 100-continue' --expect100-timeout 1000 | cmp - body
    expect_equal "$(printf 'GET /%s HTTP/1.1\r\nHost: a\r\nConnection: %s\r\n\r\n' \
        'later?ms=5' keep-alive x keep-alive '' close | statuses)" "200 404 200"
    expect_failure "onnect" curl -sS "http://127.0.0.2:$port/"
    stop
}

test_http_callbacks_fire_once_each_even_in_a_race_with_the_timeout() {
    start http_server --port 0
    expect_equal "$(status_of '/later?timeout=5') $(status_of '/thread?timeout=5')" "503 503"
    expect_equal "$(status_of '/fib?n=92&timeout=20') $(status_of /fail)" "503 500"
    expect_equal "$(get /events)" "start 4 timeout 3 error 1 complete 4"
    get '/{later,thread}?ms=1&timeout=1&try=[1-150]' >replies
    expect_equal "$(wc -l <replies)" 300
    expect_equal "$(get /events)" "start 304 timeout $((3 + $(grep -c timed replies || true))) error 1 complete 304"
    stop
}

# In turn, the second would pass its timeout of 10 s.
test_http_on_one_worker_overlaps_two_8_second_requests_and_answers_meanwhile() {
    TINE_WORKERS=1 start http_server --port 0
    get '/later?ms=8000' >first &
    get '/later?ms=8000' >second &
    await_events "start 2"
    expect_equal "$(get /) $(get '/fib?n=25')" "hello 75025"
    expect_equal "$(get /events)" "start 3 timeout 0 error 0 complete 1"
    await_events "start 3 timeout 0 error 0 complete 3"
    stop
}

test_http_refuses_what_is_too_large_too_slow_or_malformed() {
    start http_server --port 0
    expect_equal "$(status_of / -H "X: $(printf '%8000s' a | tr ' ' a)")" 200
    expect_equal "$(status_of / -H "X: $(printf '%8200s' a | tr ' ' a)")" 431
    head -c 1048577 /dev/zero >body
    expect_equal "$(status_of /echo --data-binary @body)" 413
    expect_equal "$(status_of /echo --data-binary @body -H 'Transfer-Encoding: chunked')" 413
    expect_equal "$(printf 'nonsense\r\n\r\n' | statuses)" 400
    expect_equal "$(printf 'GET / HTTP/1.1\r\n\r\n' | statuses)" 400
    expect_equal "$(printf 'POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n' | statuses)" 400
    stop
    rm announcement
    start http_server --port 0 --client-timeout 300
    expect_equal "$(statuses </dev/null)" ""
    expect_equal "$(printf 'POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\nx\r\n' | statuses)" 200
    connect
    (printf 'GET /' && while printf a; do sleep 0.05; done) 1>&"$socket" 2>/dev/null &
    expect_equal "$(head -c 12 <&"$socket")" "HTTP/1.1 408"
    stop
}

test_http_drains_on_sigterm() {
    start http_server --port 0
    connect
    local idle=$socket
    connect
    printf 'GET / HTTP/1.1\r\nHo' >&"$socket"
    get '/later?ms=1000' -i >reply &
    await_events "start 1"
    kill "$server"
    expect_equal "$(cat <&"$idle")" ""
    while get / &>/dev/null; do sleep 0.01; done
    printf 'st: a\r\n\r\n' >&"$socket"
    expect_equal "$(tr -d '\r' <&"$socket" | grep -E '^(Connection|hello)' | xargs)" "Connection: close hello"
    await_end
    wait
    expect_equal "$(tail -n 1 reply)" "done after 1000 ms"
}

test_http_serves_wrk_without_errors_and_outlasts_a_lack_of_descriptors() {
    start prlimit --nofile=150 http_server --port 0
    wrk -t 1 -c 50 -d 1 --timeout 100 "$url/" >report
    grep -q 'Requests/sec: *[1-9]' report || fail "$(cat report)"
    ! grep -E 'Socket errors|Non-2xx' report || fail "wrk saw errors"
    wrk -t 1 -c 300 -d 1 "$url/fib?n=15" >report
    expect_equal "$(get /)" hello
    stop
}

# shellcheck source=tests/support/test.sh
source "$SOURCE/tests/support/test.sh"
