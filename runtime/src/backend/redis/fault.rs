//! What the driver's errors mean for a retry and for the user.

use redis::{ErrorKind as DriverKind, RedisError};

use crate::{
    backend::server::{AttemptError, ServerLabel},
    error::{Error, ErrorKind},
};

const LOGIN: &str = "refused the login; check the user and the password";

pub(super) fn of_connecting(label: &ServerLabel, cause: &RedisError) -> AttemptError {
    match cause.kind() {
        // This gives only the code, because a server that does not know `AUTH` quotes its
        // arguments.
        DriverKind::AuthenticationFailed => {
            AttemptError::Fatal(label.error(LOGIN, cause.code().unwrap_or("AUTH")))
        }
        DriverKind::Parse => AttemptError::Fatal(label.error(
            "does not answer as Redis does; check the URL",
            cause.category(),
        )),
        DriverKind::Io if is_about_a_certificate(cause) => bad_certificate(label, cause),
        DriverKind::Io => AttemptError::Transient(label.error(
            "cannot be reached; check the URL and that it is running",
            cause,
        )),
        _ => of_request(label, cause),
    }
}

pub(super) fn of_request(label: &ServerLabel, cause: &RedisError) -> AttemptError {
    let refusal = |advice| AttemptError::Fatal(label.error(advice, cause));
    match cause.code() {
        Some(
            "LOADING" | "BUSY" | "NOSCRIPT" | "NOREPLICAS" | "MASTERDOWN" | "CLUSTERDOWN"
            | "TRYAGAIN" | "MOVED" | "ASK",
        ) => AttemptError::Transient(label.error("is not ready; check the server", cause)),
        Some("READONLY") => {
            AttemptError::Transient(label.error("is a replica; name the primary in the URL", cause))
        }
        Some("NOAUTH" | "WRONGPASS") => refusal(LOGIN),
        Some("NOPERM") => refusal(
            "refused a command; allow the user scripts, and the keys that start with the prefix",
        ),
        Some("OOM") => refusal("is full; raise its `maxmemory`, or delete threads"),
        Some("MISCONF") => refusal("cannot write to its disk; make room there"),
        Some("WRONGTYPE") => {
            refusal("has another program's key under our prefix; choose another `prefix`")
        }
        // Our scripts give these three codes.
        Some("LOSTTHREAD") => AttemptError::Fatal(lost(label, "the thread", "delete the thread")),
        Some("LOSTITEMS") => AttemptError::Fatal(lost(
            label,
            "a key of the store",
            "delete the other `{items}` keys",
        )),
        Some("LOSTROWS") => AttemptError::Fatal(lost(
            label,
            "a key of its runs, timers and metadata",
            "delete the other `{rows}` key",
        )),
        Some(_) => refusal("refused a command"),
        None if is_about_a_certificate(cause) => bad_certificate(label, cause),
        None => AttemptError::Ambiguous(label.error(
            "broke the connection; check the server, and whether it needs TLS",
            cause,
        )),
    }
}

/// Whether to reconnect before the next attempt. After a failover the same address can lead to the
/// new primary, and another node can know of it.
pub(super) fn needs_another_connection(cause: &RedisError) -> bool {
    matches!(
        cause.code(),
        None | Some("READONLY" | "MASTERDOWN" | "CLUSTERDOWN")
    )
}

/// The driver passes rustls's errors on as text.
fn is_about_a_certificate(cause: &RedisError) -> bool {
    let message = cause.to_string().to_ascii_lowercase();
    message.contains("certificate")
}

fn bad_certificate(label: &ServerLabel, cause: &RedisError) -> AttemptError {
    let advice = "cannot be reached over TLS; check the host's name, and `cacert`, `cert` and \
                  `key` in the URL";
    AttemptError::Fatal(label.error(advice, cause))
}

pub(super) fn lost(label: &ServerLabel, what: &str, remedy: &str) -> Error {
    let message = format!(
        "{label} has lost {what}, as when it evicts keys; set `maxmemory-policy noeviction`, then \
         restore a backup or {remedy}"
    );
    Error::new(ErrorKind::Decode, message)
}

pub(super) fn damaged(label: &ServerLabel) -> Error {
    let message = format!(
        "{label} holds a damaged key under our prefix; restore a backup, or delete what it \
         belongs to"
    );
    Error::new(ErrorKind::Decode, message)
}
