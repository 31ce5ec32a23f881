//! The HTTP server that Metacontroller calls.
//!
//! Each connection has a thread of its own and expands on it. That saves a hand-over on every
//! sync, and a parent that runs away holds up no other.

mod connection;
mod metrics;
mod routes;
mod runaway;
mod state;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

pub use state::Options;
use state::{Loader, State};

use crate::data::value::{Value, literal};

const TICK: Duration = Duration::from_millis(100);

/// One line of JSON on stderr. Callers pass no data from a parent but its name.
fn log(level: &str, message: &str, mut fields: Value) {
    let mut line = literal!({"time": now(), "level": level, "message": message});
    line.deep_merge(&fields.make_map().clone().into());
    _ = std::io::Write::write_all(&mut std::io::stderr(), format!("{line}\n").as_bytes());
}

fn now() -> String {
    chrono::DateTime::<chrono::Utc>::from(std::time::SystemTime::now())
        .to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

/// Returns after SIGTERM or SIGINT, once the requests under way have been answered.
pub fn serve(address: SocketAddr, options: Options, load: Loader) -> Result<()> {
    let runtime = crate::app::io::net::runtime()?;
    let state = Arc::new(State::new(options, load)?);
    crate::app::watchdog::relieve(runaway::out_of_memory);
    let listener = runaway::inherited_listener()
        .map_or_else(|| TcpListener::bind(address), Ok)
        .with_context(|| format!("cannot listen on {address}"))?;
    listener.set_nonblocking(true)?;
    log(
        "info",
        "listening",
        literal!({"address": listener.local_addr()?.to_string(), "kinds": state.current().project.definitions().len()}),
    );
    state::keep_reloading(state.clone())?;
    let is_renewal = runtime.block_on(async {
        let acceptor = tokio::net::TcpListener::from_std(listener.try_clone()?)?;
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut ticks = tokio::time::interval(TICK);
        let is_renewal = loop {
            tokio::select! {
                accepted = acceptor.accept() => match accepted.and_then(|(stream, _)| stream.into_std()) {
                    Ok(stream) => connection::start(stream, &state),
                    Err(_) => tokio::time::sleep(TICK).await,
                },
                _ = ticks.tick() => if state.watch.needs_renewal(state.options.timeout) && state.is_fresh() { break true },
                _ = terminate.recv() => break false,
                _ = interrupt.recv() => break false,
            }
        };
        state.closing.send_replace(true);
        while state.watch.open_connections() > 0 {
            ticks.tick().await;
            state.watch.needs_renewal(state.options.timeout);
        }
        anyhow::Ok(is_renewal)
    })?;
    if is_renewal {
        log("warn", "starting afresh, to take back what a runaway expansion holds", Value::Null);
        return Err(state.watch.renew(listener));
    }
    log("info", "stopped", Value::Null);
    Ok(())
}
