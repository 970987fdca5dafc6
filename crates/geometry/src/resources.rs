//! Refusing a job that the machine's memory cannot hold, before it starts.

use sysinfo::{MemoryRefreshKind, System};

use crate::{Error, Result};

/// Jobs below this size are not worth asking the system about.
const ALWAYS_FITS: f64 = (256 << 20) as f64;

/// Checks that `bytes` are free. `help` is given the share of them that would be.
pub fn ensure_memory(bytes: f64, what: &str, help: impl Fn(f64) -> String) -> Result<()> {
    if bytes <= ALWAYS_FITS {
        return Ok(());
    }
    // Where the system does not say, a refused allocation is still an error and not a crash.
    let Ok(mut system) = System::new() else { return Ok(()) };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let in_container =
        system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    let available = system.available_memory().min(in_container.unwrap_or(u64::MAX)) as f64;
    if bytes <= available {
        return Ok(());
    }
    let gib = |bytes: f64| bytes / f64::from(1 << 30);
    Err(Error::TooLarge {
        message: format!(
            "{what} needs {:.1} GiB of memory, and {:.1} GiB are free",
            gib(bytes),
            gib(available)
        ),
        help: help(available / bytes),
    })
}
