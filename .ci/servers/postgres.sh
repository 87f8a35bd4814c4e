# PostgreSQL. The database `stategraph` has pgvector, and the database `postgres` does not.
ready_line='ready to accept connections'
stop_signal=QUIT # It frees its shared memory.

is_installed() { [[ -x $cache/bin/postgres && -e $cache/lib/vector.so ]]; }
install() { from_conda "$cache" postgresql=18 pgvector; }

prepare() {
    echo "$password" >password
    # A language's collation, as in production, so that a query which counts on byte order fails.
    as_server "$cache/bin/initdb" --pgdata data --no-sync --username stategraph --pwfile password \
        --auth scram-sha-256 --encoding UTF8 --locale C --locale-provider icu --icu-locale en-US
    alone() { as_server "$cache/bin/postgres" --single -D data -F -c exit_on_error=on "$1" <<<"$2"; }
    alone postgres 'CREATE DATABASE stategraph'
    alone stategraph 'CREATE EXTENSION vector'
}

variables() { echo "STATEGRAPH_POSTGRES_URL=postgres://stategraph:$password@127.0.0.1:$port/stategraph"; }

run() {
    become "$cache/bin/postgres" -D data -h 127.0.0.1 -p "$port" -k '' -c max_connections=200 -c jit=off \
        -c ssl=on -c "ssl_cert_file=$folder/server.pem" -c "ssl_key_file=$folder/server.key" -c "ssl_ca_file=$folder/ca.pem"
}
