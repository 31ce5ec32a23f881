//! Why an ExternalArtifact is not ready, and whether trying again can help.

use std::time::Duration;

use crate::app::io::backoff::Backoff;

pub const BACKOFF: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(300) };

/// The reason of a `Ready=False` condition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    InvalidSpec,
    SourceNotReady,
    DownloadFailed,
    SourceRefused,
    ExpansionFailed,
    DeletionRefused,
    LimitExceeded,
    InternalError,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub reason: Reason,
    /// This may quote the user's files, so it goes to the status and never to the log.
    pub message: String,
}

impl Reason {
    pub const ALL: [Reason; 8] = [
        Reason::InvalidSpec,
        Reason::SourceNotReady,
        Reason::DownloadFailed,
        Reason::SourceRefused,
        Reason::ExpansionFailed,
        Reason::DeletionRefused,
        Reason::LimitExceeded,
        Reason::InternalError,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Reason::InvalidSpec => "InvalidSpec",
            Reason::SourceNotReady => "SourceNotReady",
            Reason::DownloadFailed => "DownloadFailed",
            Reason::SourceRefused => "SourceRefused",
            Reason::ExpansionFailed => "ExpansionFailed",
            Reason::DeletionRefused => "DeletionRefused",
            Reason::LimitExceeded => "LimitExceeded",
            Reason::InternalError => "InternalError",
        }
    }

    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { reason: self, message: message.into() }
    }

    /// Returns how long to wait before the next attempt, or `None` if only a change of the input can help.
    pub fn retry_after(self, earlier_attempts: u32) -> Option<Duration> {
        match self {
            Reason::DownloadFailed | Reason::InternalError => Some(BACKOFF.pause(earlier_attempts)),
            // The node may only have been busy, but another attempt is costly.
            Reason::LimitExceeded => Some(BACKOFF.longest),
            // The verdict may rest on the marks of live objects, which someone may change.
            Reason::DeletionRefused => Some(BACKOFF.longest),
            Reason::InvalidSpec | Reason::SourceNotReady | Reason::SourceRefused | Reason::ExpansionFailed => None,
        }
    }
}

/// Errors of the sidecar's own files and processes.
impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Failure {
        Reason::InternalError.because(format!("the sidecar cannot use its storage or start a process: {error}"))
    }
}
