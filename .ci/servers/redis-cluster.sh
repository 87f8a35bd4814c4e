# A Redis Cluster of three masters, in place of Redis. Their bus has the three ports that follow theirs.
source "$definitions/redis.sh"

prepare() { as_server mkdir 0 1 2; }
variables() { echo "STATEGRAPH_REDIS_URL=redis://:$password@127.0.0.1:$port"; }

node() {
    become redis-server --dir "$1" --bind 127.0.0.1 --port $((port + $1)) --cluster-port $((port + 3 + $1)) \
        --cluster-enabled yes --requirepass "$password" --appendonly yes --appendfsync always --save ''
}

# The others are children of the first, and so end with it.
run() {
    node 1 >1.log &
    node 2 >2.log &
    node 0
}

after_first_start() {
    export REDISCLI_AUTH=$password
    await_line() { until grep -qs "$1" "$2"; do ((SECONDS < 300)) || fail "$(tail "$2")" && sleep 0.2; done; }
    for log in 1.log 2.log; do await_line "$ready_line" "$log"; done
    redis-cli --cluster create 127.0.0.1:{"$port",$((port + 1)),$((port + 2))} --cluster-yes >create.log ||
        fail "$(<create.log)"
    for log in "$pid.log" 1.log 2.log; do await_line 'Cluster state changed: ok' "$log"; done
}
