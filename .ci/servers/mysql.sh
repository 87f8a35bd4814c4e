# MySQL itself, in place of MariaDB. It has an environment of its own, so that it cannot move the others' libraries.
ready_line='ready for connections.* port: [1-9]'

is_installed() { [[ -x $cache/mysql/bin/mysqld ]]; }
install() { from_conda "$cache/mysql" mysql-server=9; }

prepare() {
    # Root gets a random password, which nothing uses.
    as_server "$cache/mysql/bin/mysqld" --no-defaults --initialize --datadir="$folder/data" --tmpdir="$folder"
    cat >init.sql <<END
CREATE DATABASE IF NOT EXISTS stategraph;
CREATE USER IF NOT EXISTS stategraph IDENTIFIED BY '$password';
GRANT ALL ON *.* TO stategraph WITH GRANT OPTION;
END
}

variables() { echo "STATEGRAPH_MYSQL_URL=mysql://stategraph:$password@127.0.0.1:$port/stategraph"; }

run() {
    become "$cache/mysql/bin/mysqld" --no-defaults --datadir="$folder/data" --tmpdir="$folder" \
        --socket="$folder/socket" --bind-address=127.0.0.1 --port="$port" --mysqlx=off --skip-name-resolve \
        --init-file="$folder/init.sql" --performance-schema=off \
        --ssl-ca="$folder/ca.pem" --ssl-cert="$folder/server.pem" --ssl-key="$folder/server.key"
}
