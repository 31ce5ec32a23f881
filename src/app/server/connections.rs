//! Accepts connections, and closes them gracefully.
//!
//! `axum::serve` has no TLS, no time limit on headers and no limit on connections, so the loop is ours.

use std::collections::VecDeque;
use std::io;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::log;

const MAX_CONNECTIONS: usize = 512;
/// This is longer than Go keeps an idle connection, so that the client is the one to close it.
const IDLE_LIMIT: Duration = Duration::from_secs(120);
/// A connection that is told to close has this long to begin a request, since it may only just have been accepted.
const GRACE: Duration = Duration::from_millis(200);

pub struct Server<T> {
    pub router: Router,
    /// Returns the current certificate, or `None` for plain HTTP.
    pub tls: T,
    /// The longest that a request may take once its connection has been told to close.
    pub drain_limit: Duration,
}

/// Dropping this tells a connection to close once it has answered the request under way.
type KeepOpen = oneshot::Sender<()>;
type CloseOrder = oneshot::Receiver<()>;

impl<T: Fn() -> Option<TlsAcceptor>> Server<T> {
    /// Serves until `stop` completes, and returns once the requests under way have been answered.
    ///
    /// A new connection is never turned away, or idle ones could starve the probes. The oldest make room for it.
    pub async fn run(&self, listener: std::net::TcpListener, stop: impl Future<Output = ()>) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;
        let mut stop = pin!(stop);
        let mut open: VecDeque<KeepOpen> = VecDeque::new();
        let mut tasks = JoinSet::new();
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                () = &mut stop => break,
            };
            while tasks.try_join_next().is_some() {}
            open.retain(|connection| !connection.is_closed());
            match accepted {
                Ok((stream, _)) => {
                    if open.len() >= MAX_CONNECTIONS {
                        close_older_half(&mut open, "too many connections");
                    }
                    let (keep_open, close_order) = oneshot::channel();
                    open.push_back(keep_open);
                    let connection = Connection { router: self.router.clone(), drain_limit: self.drain_limit };
                    tasks.spawn(connection.serve(stream, (self.tls)(), close_order));
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                // The usual cause is that the process has run out of file descriptors.
                Err(error) => {
                    close_older_half(&mut open, &error.to_string());
                    sleep(GRACE).await;
                }
            }
        }
        drop(listener);
        open.clear();
        while tasks.join_next().await.is_some() {}
        Ok(())
    }
}

fn close_older_half(open: &mut VecDeque<KeepOpen>, cause: &str) {
    let count = open.len().div_ceil(2);
    log::warn("closing the oldest connections", json!({"count": count, "cause": cause}));
    open.drain(..count);
}

struct Connection {
    router: Router,
    drain_limit: Duration,
}

impl Connection {
    /// Errors are not reported. They close the connection, and the client tries again.
    async fn serve(self, stream: TcpStream, tls: Option<TlsAcceptor>, mut close_order: CloseOrder) {
        _ = stream.set_nodelay(true);
        let mut closing = pin!(async {
            _ = (&mut close_order).await;
            sleep(GRACE).await;
        });
        let Some(tls) = tls else {
            return self.serve_http(stream, closing).await;
        };
        let handshake = tokio::select! {
            handshake = timeout(self.drain_limit, tls.accept(stream)) => handshake,
            () = &mut closing => return,
        };
        if let Ok(Ok(stream)) = handshake {
            self.serve_http(stream, closing).await;
        }
    }

    async fn serve_http(self, stream: impl AsyncRead + AsyncWrite + Unpin, closing: impl Future<Output = ()>) {
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(IDLE_LIMIT);
        let mut connection =
            pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(self.router)));
        tokio::select! {
            _ = connection.as_mut() => {}
            () = closing => {
                connection.as_mut().graceful_shutdown();
                _ = timeout(self.drain_limit, connection).await;
            }
        }
    }
}
