//! A connection of the test's own, for what an operator would do in a SQL shell.

use std::time::Duration;

use mysql_async::{Conn, Opts, OptsBuilder, prelude::Queryable};
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use super::login;
use crate::rig::Site;

pub const PASSWORD: &str = "p@ss/w:rd?#%";
const ENCODED_PASSWORD: &str = "p%40ss%2Fw%3Ard%3F%23%25";

pub enum Admin {
    Postgres(Client),
    MySql(Conn),
}

impl Admin {
    pub async fn connect(url: &str) -> Self {
        if url.starts_with("mysql") {
            let options = OptsBuilder::from_opts(Opts::from_url(url).unwrap()).prefer_socket(false);
            return Self::MySql(Conn::new(options).await.unwrap());
        }
        let (client, socket) = tokio_postgres::connect(url, NoTls).await.unwrap();
        tokio::spawn(socket);
        Self::Postgres(client)
    }

    /// Returns the first column.
    pub async fn run(&mut self, sql: impl AsRef<str>) -> Vec<String> {
        match self {
            Self::MySql(connection) => connection.query(sql.as_ref()).await.unwrap(),
            Self::Postgres(client) => {
                let messages = client.simple_query(sql.as_ref()).await.unwrap();
                let first_column = |message: &SimpleQueryMessage| match message {
                    SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
                    _ => None,
                };
                messages.iter().filter_map(first_column).collect()
            }
        }
    }

    /// Runs the one of the two that is in this server's dialect.
    pub async fn run_either(&mut self, postgres: impl AsRef<str>, mysql: impl AsRef<str>) -> Vec<String> {
        let is_postgres = matches!(self, Self::Postgres(_));
        self.run(if is_postgres { postgres.as_ref() } else { mysql.as_ref() }).await
    }

    /// Makes a user named like the site's prefix, with no right but to log in, and gives the site as they open it.
    pub async fn add_user(&mut self, site: &Site) -> Site {
        let user = &site.prefix;
        self.run_either(
            format!("CREATE USER {user} PASSWORD '{PASSWORD}'"),
            format!("CREATE USER {user} IDENTIFIED BY '{PASSWORD}'"),
        )
        .await;
        Site::new(site.url.replacen(login(&site.url), &format!("{user}:{ENCODED_PASSWORD}"), 1), user)
    }

    /// Sets the site up, and gives it as a user with the rights that the manual lists for a worker.
    pub async fn add_worker(&mut self, site: &Site) -> Site {
        site.options().auto_setup(false).setup(&site.url).await.unwrap();
        let (worker, user) = (self.add_user(site).await, &site.prefix);
        self.run(format!("GRANT SELECT ON {user}_schema TO {user}")).await;
        for table in ["threads", "records", "items"] {
            self.run(format!("GRANT SELECT, INSERT, UPDATE, DELETE ON {user}_{table} TO {user}")).await;
        }
        worker
    }

    /// Returns once a statement of the user is under way.
    pub async fn await_statement(&mut self, user: &str) {
        let postgres =
            format!("SELECT pid FROM pg_stat_activity WHERE usename = '{user}' AND wait_event_type = 'Lock'");
        let mysql =
            format!("SELECT id FROM information_schema.processlist WHERE user = '{user}' AND info LIKE '%INSERT%'");
        while self.run_either(&postgres, &mysql).await.is_empty() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// The server's ids for the user's connections.
    pub async fn connections_of(&mut self, user: &str) -> Vec<String> {
        self.run_either(
            format!("SELECT pid FROM pg_stat_activity WHERE usename = '{user}'"),
            format!("SELECT id FROM information_schema.processlist WHERE user = '{user}'"),
        )
        .await
    }

    pub async fn kill_connections_of(&mut self, user: &str) {
        let connections = self.connections_of(user).await;
        assert!(!connections.is_empty());
        for id in connections {
            self.run_either(format!("SELECT pg_terminate_backend({id})"), format!("KILL {id}")).await;
        }
    }
}
