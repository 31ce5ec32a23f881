//! Runs `krm-expand serve` on a free port of loopback, and calls it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::Sandbox;

const DEADLINE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < DEADLINE, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub struct Hook<'a> {
    sandbox: &'a Sandbox,
    process: Child,
    pub address: String,
}

pub struct Reply {
    pub status: u16,
    pub body: String,
}

impl<'a> Hook<'a> {
    pub fn start(sandbox: &'a Sandbox, arguments: &str) -> Hook<'a> {
        Hook::start_after(sandbox, "true", arguments)
    }

    /// `setup` is a shell command to run first, such as a `ulimit`.
    pub fn start_after(sandbox: &'a Sandbox, setup: &str, arguments: &str) -> Hook<'a> {
        sandbox.write(".log", "");
        let script = format!("{setup}; exec krm-expand serve --listen 127.0.0.1:0 {arguments} >>.log 2>&1");
        let mut hook = Hook { sandbox, process: sandbox.command(&script).spawn().unwrap(), address: String::new() };
        wait_until("the hook listens", || {
            assert!(hook.process.try_wait().unwrap().is_none(), "{}", hook.log());
            hook.log().ends_with("}\n")
        });
        let first_line: Value = serde_json::from_str(hook.log().lines().next().unwrap()).unwrap();
        hook.address = first_line["address"].as_str().unwrap().to_owned();
        hook
    }

    pub fn log(&self) -> String {
        self.sandbox.read(".log")
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str, times: usize) {
        wait_until(text, || self.log().matches(text).count() >= times);
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect_timeout(&self.address.parse().unwrap(), DEADLINE).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        stream.set_write_timeout(Some(DEADLINE)).unwrap();
        stream
    }

    pub fn get(&self, route: &str) -> Reply {
        let mut stream = self.connect();
        write!(stream, "GET {route} HTTP/1.1\r\nHost: hook\r\nConnection: close\r\n\r\n").unwrap();
        read_reply(stream)
    }

    /// Sends the head of a call, and returns once the hook is waiting for the body.
    pub fn begin_post(&self, route: &str, body: &str) -> TcpStream {
        let mut stream = self.connect();
        let headers =
            format!("Host: hook\r\nConnection: close\r\nExpect: 100-continue\r\nContent-Length: {}", body.len());
        stream.write_all(format!("POST {route} HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes()).unwrap();
        let mut go_ahead = *b"HTTP/1.1 100 Continue\r\n\r\n";
        stream.read_exact(&mut go_ahead).unwrap();
        assert!(go_ahead.starts_with(b"HTTP/1.1 100"));
        stream
    }

    pub fn post(&self, route: &str, body: &Value) -> Reply {
        let body = body.to_string();
        finish_post(self.begin_post(route, &body), &body)
    }

    pub fn terminate(&self) {
        self.sandbox.ok(&format!("kill -TERM {}", self.process.id()));
    }

    pub fn wait_for_exit(&mut self) -> ExitStatus {
        wait_until("the hook exits", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap()
    }
}

impl Drop for Hook<'_> {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
        if std::thread::panicking() {
            #[allow(clippy::print_stderr, reason = "the test harness shows it with the failure")]
            {
                eprintln!("{}", self.log());
            }
        }
    }
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }
}

pub fn finish_post(mut stream: TcpStream, body: &str) -> Reply {
    stream.write_all(body.as_bytes()).unwrap();
    read_reply(stream)
}

fn read_reply(mut stream: TcpStream) -> Reply {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").expect("the hook has hung up");
    Reply { status: head.split(' ').nth(1).unwrap().parse().unwrap(), body: body.to_owned() }
}
