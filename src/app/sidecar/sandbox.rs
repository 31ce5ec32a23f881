//! The limits that a worker has the kernel put on it. They also hold for kustomize, which the worker starts.

use std::path::Path;

use anyhow::Result;
use nix::sys::resource::{Resource, setrlimit};

use super::Limits;
use crate::expand::STACK_BYTES;

pub fn limit_resources(limits: &Limits) -> Result<()> {
    // Linux counts the whole of a thread's stack as data, though little of it is ever used.
    let data_bytes = (u64::from(limits.max_memory_mib) << 20) + STACK_BYTES as u64;
    // The sidecar keeps the deadline. This ends a worker whose sidecar has been killed.
    let cpu_seconds = 2 * u64::from(limits.timeout) + 1;
    for (resource, limit) in
        [(Resource::RLIMIT_DATA, data_bytes), (Resource::RLIMIT_CPU, cpu_seconds), (Resource::RLIMIT_CORE, 0)]
    {
        match setrlimit(resource, limit, limit) {
            // The process already has a lower limit.
            Ok(()) | Err(nix::Error::EPERM) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Takes away the network, and every file but those in `folder` and what is needed to run `programs`.
/// Returns false if the kernel cannot do that.
#[cfg(target_os = "linux")]
pub fn isolate(folder: &Path, programs: &[&Path]) -> Result<bool> {
    use landlock::{
        ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, path_beneath_rules,
    };
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    /// A program that is not static needs these. The image has none of them.
    const SHARED_LIBRARIES: [&str; 5] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache"];

    let abi = ABI::V3;
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(abi))?
        .create()?
        .add_rules(path_beneath_rules([folder, Path::new("/dev/null")], AccessFs::from_all(abi)))?
        .add_rules(path_beneath_rules(programs, AccessFs::from_read(abi)))?
        .add_rules(path_beneath_rules(SHARED_LIBRARIES, AccessFs::from_read(abi)))?
        .restrict_self()?;
    if status.ruleset == RulesetStatus::NotEnforced {
        return Ok(false);
    }

    let refused_calls = [(libc::SYS_socket, Vec::new())].into();
    let refusal = SeccompAction::Errno(libc::EACCES as u32);
    let filter = SeccompFilter::new(refused_calls, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?).is_ok())
}

#[cfg(not(target_os = "linux"))]
pub fn isolate(_folder: &Path, _programs: &[&Path]) -> Result<bool> {
    Ok(false)
}
