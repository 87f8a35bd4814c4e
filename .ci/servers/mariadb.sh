# MariaDB, with its default collation and packet size.
ready_line='ready for connections'
use_debian

is_installed() { has mariadbd && has mariadb-install-db; }
install() { from_debian mariadb-server-core mariadb-client-core; }
base() { dirname "$(dirname "$(command -v mariadbd)")"; }

prepare() {
    as_server mariadb-install-db --no-defaults --basedir="$(base)" --datadir="$folder/data" --tmpdir="$folder" \
        --skip-test-db --skip-name-resolve --innodb-flush-log-at-trx-commit=0
    cat >init.sql <<END
CREATE DATABASE IF NOT EXISTS stategraph;
CREATE USER IF NOT EXISTS stategraph IDENTIFIED BY '$password';
GRANT ALL ON *.* TO stategraph WITH GRANT OPTION;
END
}

variables() { echo "STATEGRAPH_MYSQL_URL=mysql://stategraph:$password@127.0.0.1:$port/stategraph"; }

run() {
    become mariadbd --no-defaults --basedir="$(base)" --datadir="$folder/data" --tmpdir="$folder" \
        --socket="$folder/socket" --bind-address=127.0.0.1 --port="$port" --skip-name-resolve \
        --init-file="$folder/init.sql" --innodb-flush-log-at-trx-commit=1 \
        --ssl-cert="$folder/server.pem" --ssl-key="$folder/server.key" --ssl-ca="$folder/ca.pem"
}
