# PgBouncer in transaction mode, before the PostgreSQL in the next folder.
ready_line='process up'
use_debian

is_installed() { has pgbouncer; }
install() { from_debian pgbouncer; }

prepare() {
    read -r postgres_port password <../postgres/login
    echo "\"stategraph\" \"$password\"" >users
    cat >pgbouncer.ini <<END
[databases]
* = host=127.0.0.1 port=$postgres_port
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $port
unix_socket_dir =
pool_mode = transaction
; Fewer than a client opens, so that they are really shared.
default_pool_size = 4
max_client_conn = 500
auth_type = scram-sha-256
auth_file = users
client_tls_sslmode = allow
client_tls_cert_file = server.pem
client_tls_key_file = server.key
END
}

variables() { echo "STATEGRAPH_PGBOUNCER_URL=postgres://stategraph:$password@127.0.0.1:$port/stategraph"; }
run() { become pgbouncer pgbouncer.ini; }
