//! How to reach a server, whatever the transport.

use std::{error::Error as StdError, ffi::OsString, fmt, path::PathBuf, sync::Arc, time::Duration};

use super::{
    Http, Mcp, Stdio,
    connection::{McpConnection, Transport},
    options::McpOptions,
    token::Tokens,
};
use crate::{error::Error, util::token::TokenCallback};

impl Mcp {
    /// A server to start as a child process. Set its options, then
    /// [`connect`](McpBuilder::connect). On Windows, `program` may also name a `.cmd` or `.bat`
    /// script without its extension, as `npx` does.
    /// Such a script is looked for if the server's `PATH` has no `.exe` of that name.
    pub fn stdio(program: impl Into<OsString>) -> McpBuilder<Stdio> {
        McpBuilder::new(Stdio::new(program.into()))
    }

    /// A server that speaks Streamable HTTP at `url`. Set its options, then
    /// [`connect`](McpBuilder::connect).
    ///
    /// Redirects are followed only within the origin of `url`.
    pub fn http(url: impl Into<String>) -> McpBuilder<Http> {
        McpBuilder::new(Http::new(url.into()))
    }
}

/// A server that is not connected yet, from [`Mcp::stdio`] or [`Mcp::http`].
#[derive(Clone)]
#[must_use = "nothing is started or sent until `connect`"]
pub struct McpBuilder<T> {
    transport: T,
    options: McpOptions,
}

impl<T> McpBuilder<T> {
    fn new(transport: T) -> Self {
        Self {
            transport,
            options: McpOptions::default(),
        }
    }

    /// Puts `prefix` before the name of each tool, so that tools of two servers cannot share one.
    pub fn name_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.options.name_prefix = prefix.into();
        self
    }

    /// How long a call or a listing may take before it is cancelled. The default is a minute. It
    /// starts anew whenever the server reports progress on the call, up to
    /// [`total_timeout`](Self::total_timeout).
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = timeout;
        self
    }

    /// How long a call may take in all, whatever progress the server reports. The default is ten
    /// times the [`timeout`](Self::timeout).
    pub fn total_timeout(mut self, timeout: Duration) -> Self {
        self.options.total_timeout = Some(timeout);
        self
    }

    /// The most bytes of Base64 in an image or a PDF that a model is shown. In place of a larger
    /// one it gets a note. The default is 5 MiB, and 0 suits a model that reads only text.
    pub fn max_attachment_bytes(mut self, bytes: usize) -> Self {
        self.options.attachments.base64_bytes = bytes;
        self
    }

    /// The most pixels on a side of an image that a model is shown. In place of a larger one it
    /// gets a note. The default is 8,000. Claude takes only 2,000 once a request has over 20
    /// images.
    pub fn max_image_side(mut self, pixels: u32) -> Self {
        self.options.attachments.image_side = pixels;
        self
    }

    /// How long the server may take to start and answer. The default is a minute.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.options.connect_timeout = timeout;
        self
    }
}

async fn connect(transport: impl Transport, options: McpOptions) -> Result<Mcp, Error> {
    let connection = McpConnection::open(Box::new(transport), options).await?;
    Ok(Mcp(Arc::new(connection)))
}

impl McpBuilder<Stdio> {
    /// Adds an argument.
    pub fn arg(self, argument: impl Into<OsString>) -> Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        for argument in arguments {
            self.transport.arguments.push(argument.into());
        }
        self
    }

    /// Sets a variable in the server's environment. Of this process's own it gets only the basics,
    /// such as `PATH` and `HOME`, so that it does not see your keys.
    pub fn env(self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.envs([(name, value)])
    }

    /// Sets several variables. `std::env::vars_os()` passes on all of this process's.
    pub fn envs(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        for (name, value) in variables {
            self.transport.variables.push((name.into(), value.into()));
        }
        self
    }

    /// Sets the server's working directory.
    pub fn current_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.transport.directory = Some(directory.into());
        self
    }

    /// Starts the server and greets it.
    ///
    /// # Errors
    /// If it cannot be started, exits, or does not answer in time. The process is then ended.
    pub async fn connect(self) -> Result<Mcp, Error> {
        connect(self.transport, self.options).await
    }
}

impl McpBuilder<Http> {
    /// Sends this header with every request. Its value is kept out of errors and `Debug`.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.transport.headers.push((name.into(), value.into()));
        self
    }

    /// Sends `token` as `Authorization: Bearer`.
    pub fn bearer_token(self, token: impl AsRef<str>) -> Self {
        self.header("authorization", format!("Bearer {}", token.as_ref()))
    }

    /// Asks `callback` for the bearer token before each request, for tokens that expire. It takes
    /// the place of [`bearer_token`](Self::bearer_token). Nothing is cached, so have the callback
    /// keep a token that is costly to get.
    ///
    /// If the callback fails, or takes half of the shorter of [`timeout`](Self::timeout) and
    /// [`connect_timeout`](Self::connect_timeout), that request fails unsent, and the next one asks
    /// again. Our error quotes the callback's, so keep secrets out of that. The tokens themselves
    /// are kept out of errors and `Debug`.
    ///
    /// ```
    /// use stategraph::mcp::Mcp;
    ///
    /// let shop = Mcp::http("http://localhost:8000/mcp").bearer_token_callback(|| async {
    ///     Ok(std::fs::read_to_string("/run/secrets/shop")?)
    /// });
    /// ```
    pub fn bearer_token_callback<F>(
        mut self,
        callback: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<String, Box<dyn StdError + Send + Sync>>> + Send + 'static,
    {
        self.transport.tokens = Some(Tokens::new(TokenCallback::new(callback)));
        self
    }

    /// Greets the server.
    ///
    /// # Errors
    /// If the URL or a header is malformed, or the server refuses or does not answer in time.
    pub async fn connect(self) -> Result<Mcp, Error> {
        connect(self.transport, self.options).await
    }
}

impl<T: fmt::Debug> fmt::Debug for McpBuilder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("McpBuilder")
            .field(&self.transport)
            .field(&self.options)
            .finish()
    }
}
