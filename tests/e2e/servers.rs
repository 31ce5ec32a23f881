//! Servers that one test starts on loopback, and that end with it.

use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use crate::support::Sandbox;

/// Returns a port that is reserved for the rest of the test run.
///
/// An open connection stays on the port, so the kernel gives it to nobody else who asks for any free port. A server
/// can still listen there, because servers set `SO_REUSEADDR`.
pub fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let client_end = TcpStream::connect(address).unwrap();
    let (server_end, _) = listener.accept().unwrap();
    std::mem::forget((client_end, server_end));
    address.port()
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !holds() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub struct Server {
    process: Child,
    pub port: u16,
}

impl Server {
    /// Runs `script` with `$PORT` set. Its output goes to `.server-PORT.log`.
    pub fn spawn(sandbox: &Sandbox, script: &str, port: u16) -> Server {
        let mut command = sandbox.command(&format!("exec >>.server-$PORT.log 2>&1; {script}"));
        Server { process: command.env("PORT", port.to_string()).process_group(0).spawn().unwrap(), port }
    }

    pub fn start(sandbox: &Sandbox, script: &str) -> Server {
        let mut server = Server::spawn(sandbox, script, free_port());
        wait_until(script, || {
            assert!(server.process.try_wait().unwrap().is_none(), "{}", server.log(sandbox));
            TcpStream::connect(("127.0.0.1", server.port)).is_ok()
        });
        server
    }

    /// A real OCI registry. `http` and `more` add to its config.
    pub fn registry(sandbox: &Sandbox, http: &str, more: &str) -> Server {
        let config = format!(
            "{{version: 0.1, storage: {{filesystem: {{rootdirectory: .registry}}{more}}}, http: {{addr: '127.0.0.1:$PORT'{http}}}}}"
        );
        Server::start(
            sandbox,
            &format!("echo \"{config}\" > .registry-$PORT; exec docker-registry serve .registry-$PORT"),
        )
    }

    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn log(&self, sandbox: &Sandbox) -> String {
        sandbox.read(&format!(".server-{}.log", self.port))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = Command::new("kill").args(["-KILL", "--", &format!("-{}", self.process.id())]).output();
        _ = self.process.wait();
    }
}

/// Writes `.ca.pem`, and `.cert.pem` and `.key.pem` for 127.0.0.1.
pub fn make_certificates(sandbox: &Sandbox) {
    let request = "openssl req -x509 -nodes -days 1 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
    let leaf = "-CA .ca.pem -CAkey .ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    sandbox.ok(&format!("{request} -subj /CN=ca -keyout .ca.key -out .ca.pem && {request} -subj /CN=leaf {leaf} -keyout .key.pem -out .cert.pem"));
}
