# A Redis that a test can join to a cluster, whose bus has the port after next. All of a run have one password.
source "$definitions/redis.sh"

prepare() { password=$(sha256sum ca.pem | head -c 24); }
variables() { echo "STATEGRAPH_REDIS_NODE_URL=redis://:$password@127.0.0.1:$port"; }

run() {
    become redis-server --bind 127.0.0.1 --port "$port" --requirepass "$password" --masterauth "$password" \
        --save '' --repl-diskless-sync-delay 0 --cluster-enabled yes --cluster-port $((port + 2))
}
