# MongoDB without a replica set, so without transactions.
ready_line='Waiting for connections'

is_installed() { [[ -x $cache/bin/mongod ]]; }
install() { from_conda "$cache" mongodb=8; }

prepare() {
    as_server mkdir data
    cat server.pem server.key >both.pem
}

variables() { echo "STATEGRAPH_MONGODB_URL=mongodb://stategraph:$password@127.0.0.1:$port/stategraph?authSource=admin"; }

run() {
    become "$cache/bin/mongod" --dbpath data --bind_ip 127.0.0.1 --port "$port" --nounixsocket --auth --quiet \
        --wiredTigerCacheSizeGB 0.5 --setParameter diagnosticDataCollectionEnabled=false \
        --tlsMode allowTLS --tlsCertificateKeyFile both.pem --tlsCAFile ca.pem --tlsAllowConnectionsWithoutCertificates
}

# The package has no client, so the one command that makes the user is spelt out as BSON, in hexadecimal.
int32() { printf '%02x%02x0000' $(($1 & 255)) $(($1 >> 8)); }
name() { printf '%s\0' "$1" | od -An -v -tx1 | tr -d ' \n'; }
text() { echo "02$(name "$1")$(int32 $((${#2} + 1)))$(name "$2")"; }
document() { local IFS=''; local fields="$*"; echo "$(int32 $((${#fields} / 2 + 5)))${fields}00"; }

after_first_start() {
    local body message length
    body=$(document "$(text createUser stategraph)" "$(text pwd "$password")" \
        "04$(name roles)$(document "$(text 0 root)")" "03$(name writeConcern)$(document "08$(name j)01")" \
        "$(text '$db' admin)")
    message=$(int32 $((${#body} / 2 + 21)))$(int32 1)$(int32 0)$(int32 2013)$(int32 0)00$body
    exec 3<>"/dev/tcp/127.0.0.1/$port"
    printf '%b' "$(sed 's/../\\x&/g' <<<"$message")" >&3
    length=$(head -c 4 <&3 | od -An -tu4)
    head -c $((length - 4)) <&3 >reply
    if grep -qa errmsg reply; then fail "it did not make the user: $(tr -cd '[:print:]' <reply)"; fi
}
