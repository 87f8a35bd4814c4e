# Temporal's development server, on a SQLite file. It reports nothing to its makers.
ready_line='^(Temporal )?Server: '
temporal=$cache/temporal/bin/temporal

is_installed() { [[ -x $temporal ]]; }
install() { from_conda "$cache/temporal" temporalio-cli=1.7; }
prepare() { :; }
variables() { echo "STATEGRAPH_TEMPORAL_URL=http://127.0.0.1:$port"; }

run() {
    export HOME=$folder TEMPORAL_VERSION_CHECK_DISABLED=1
    become "$temporal" server start-dev --headless --ip 127.0.0.1 --port "$port" --db-filename "$folder/temporal.db" \
        --sqlite-pragma journal_mode=WAL --sqlite-pragma synchronous=NORMAL \
        --disable-config-file --disable-config-env \
        --dynamic-config-value frontend.enableServerVersionCheck=false \
        --dynamic-config-value activity.enableStandalone=true
}
