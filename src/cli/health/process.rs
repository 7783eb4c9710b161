//! Finds where a running hub listens by asking the kernel, which is right however the hub was configured.

use std::net::SocketAddr;

use anyhow::Result;

/// Where this machine reaches the hub that is process `pid`, or runs under it as it does under an init.
#[cfg(target_os = "linux")]
pub fn hub_address(pid: i32) -> Result<SocketAddr> {
    use std::net::{Ipv4Addr, Ipv6Addr};

    use anyhow::{Context, bail};
    use procfs::{
        net::TcpState,
        process::{FDTarget, Process, all_processes},
    };

    Process::new(pid).with_context(|| format!("cannot find process {pid}"))?;
    let program = Process::myself()?.stat()?.comm;
    let all: Vec<_> = all_processes()?.filter_map(|process| process.ok()?.stat().ok()).collect();
    let mut family: Vec<_> = all.iter().filter(|process| process.pid == pid).collect();
    while let Some(member) = family.pop() {
        family.extend(all.iter().filter(|process| process.ppid == member.pid));
        if member.comm != program {
            continue;
        }
        // Another command of this program may have ended meanwhile.
        let Ok(process) = Process::new(member.pid) else { continue };
        let files = match process.fd() {
            Err(procfs::ProcError::NotFound(_)) => continue,
            files => files
                .with_context(|| format!("cannot look at process {}; run this as its user", member.pid))?,
        };
        // A system without IPv6 has no table for it.
        let sockets = [process.tcp(), process.tcp6()].into_iter().flatten().flatten();
        let listening: Vec<_> = sockets.filter(|socket| socket.state == TcpState::Listen).collect();
        let own = files.flatten().find_map(|file| match file.target {
            FDTarget::Socket(inode) => listening.iter().find(|socket| socket.inode == inode),
            _ => None,
        });
        if let Some(mut address) = own.map(|socket| socket.local_address) {
            if address.ip().is_unspecified() {
                address.set_ip(if address.is_ipv4() {
                    Ipv4Addr::LOCALHOST.into()
                } else {
                    Ipv6Addr::LOCALHOST.into()
                });
            }
            return Ok(address);
        }
    }
    bail!("no hub is listening in process {pid} or under it")
}

#[cfg(not(target_os = "linux"))]
pub fn hub_address(_pid: i32) -> Result<SocketAddr> {
    anyhow::bail!("--pid works only on Linux; use --url")
}
