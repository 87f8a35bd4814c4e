# Redis, writing each change to disk before it answers. TLS has the next port.
ready_line='Ready to accept connections'
use_debian

is_installed() { has redis-server; }
install() { from_debian redis-server redis-tools; }
prepare() { :; }

variables() {
    echo "STATEGRAPH_REDIS_URL=redis://:$password@127.0.0.1:$port"
    echo "STATEGRAPH_REDIS_TLS_URL=rediss://:$password@127.0.0.1:$((port + 1))"
}

run() {
    become redis-server --bind 127.0.0.1 --port "$port" --requirepass "$password" \
        --appendonly yes --appendfsync always --save '' --maxmemory-policy noeviction \
        --tls-port $((port + 1)) --tls-cert-file server.pem --tls-key-file server.key --tls-auth-clients no
}
