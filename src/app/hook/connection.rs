//! One connection, on a thread of its own.

use std::convert::Infallible;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};

use super::routes;
use super::runaway::Line;
use super::state::State;

const MAX_CONNECTIONS: usize = 512;
/// Longer than Go keeps an idle connection, so that the client is the one to close it.
const IDLE: Duration = Duration::from_secs(120);
/// How long a connection that was accepted just before closing has to send its request.
const GRACE: Duration = Duration::from_millis(200);

/// A connection that cannot be served is closed, and Metacontroller tries again.
pub fn start(stream: TcpStream, state: &Arc<State>) {
    let Some(socket) = stream.try_clone().ok().filter(|_| state.watch.open_connections() < MAX_CONNECTIONS) else {
        return;
    };
    let (line, state) = (state.watch.open(socket), state.clone());
    let run = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            stream.set_nodelay(true)?;
            let stream = tokio::net::TcpStream::from_std(stream)?;
            match state.current().tls.clone() {
                Some(tls) => {
                    talk(tokio::time::timeout(state.options.timeout, tls.accept(stream)).await??, &state, &line).await
                }
                None => talk(stream, &state, &line).await,
            }
            std::io::Result::Ok(())
        })
    };
    _ = std::thread::Builder::new().stack_size(crate::expand::STACK_BYTES).spawn(run);
}

async fn talk(stream: impl AsyncRead + AsyncWrite + Unpin, state: &State, line: &Arc<Line>) {
    let service =
        hyper::service::service_fn(|request| async { Ok::<_, Infallible>(routes::answer(request, state, line).await) });
    let mut builder = http1::Builder::new();
    let mut connection = std::pin::pin!(
        builder.timer(TokioTimer::new()).header_read_timeout(IDLE).serve_connection(TokioIo::new(stream), service)
    );
    let mut closing = state.closing.subscribe();
    let closed = async {
        _ = closing.wait_for(|closing| *closing).await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        _ = connection.as_mut() => {}
        () = closed => {
            connection.as_mut().graceful_shutdown();
            _ = tokio::time::timeout(state.options.timeout, connection).await;
        }
    }
}
